#pragma once

#include <cstdint>

#include "base/error.h"

namespace modelwhy {

inline int64_t divide_down(int64_t size, int64_t divisor) {
  if (divisor <= 0) fail("a step or count is {}", divisor);
  return size < 0 ? -((divisor - 1 - size) / divisor) : size / divisor;
}

inline int64_t divide_up(int64_t size, int64_t divisor) { return -divide_down(-size, divisor); }

}  // namespace modelwhy
