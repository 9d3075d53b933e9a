#pragma once

#include <cstdint>

namespace modelwhy {

float from_half(uint16_t bits);
// To the nearest, and ties to even.
uint16_t to_half(float number);

}  // namespace modelwhy
