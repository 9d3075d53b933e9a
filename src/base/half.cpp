#include "base/half.h"

#include <torch/headeronly/util/Half.h>

namespace modelwhy {

float from_half(uint16_t bits) { return c10::detail::fp16_ieee_to_fp32_value(bits); }

uint16_t to_half(float number) { return c10::detail::fp16_ieee_from_fp32_value(number); }

}  // namespace modelwhy
