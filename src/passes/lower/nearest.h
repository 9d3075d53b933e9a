#pragma once

#include <algorithm>
#include <cstdint>

namespace modelwhy::passes {

// Which of `size` elements nearest resampling by `factor` puts at `place`. The kernel finds it in
// single precision, where 41 * (1 / 41) falls short of 1.
inline int64_t nearest_source(int64_t place, double factor, int64_t size) {
  const float source = static_cast<float>(place) * static_cast<float>(1 / factor);
  return static_cast<int64_t>(std::min<double>(source, static_cast<double>(size - 1)));
}

// Whether it gives each of `size` elements `factor` times.
inline bool repeats_evenly(int64_t size, int64_t factor) {
  for (int64_t i = 1; i < size; ++i) {
    if (nearest_source(i * factor, static_cast<double>(factor), size) != i) return false;
  }
  return true;
}

}  // namespace modelwhy::passes
