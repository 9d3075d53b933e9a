#pragma once

#include <cstdint>

namespace modelwhy::passes {

// Whether nearest upsampling by `factor` gives each of `size` elements that many times. The kernel
// finds an element in single precision, where 41 * (1 / 41) falls short of 1.
inline bool repeats_evenly(int64_t size, int64_t factor) {
  const auto scale = static_cast<float>(1.0 / static_cast<double>(factor));
  for (int64_t i = 1; i < size; ++i) {
    if (static_cast<int64_t>(static_cast<float>(i * factor) * scale) != i) return false;
  }
  return true;
}

}  // namespace modelwhy::passes
