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

// Whether its first `length` places hold each element `times` times.
inline bool repeats_evenly(int64_t length, double factor, int64_t size, int64_t times) {
  for (int64_t place = 0; place < length; ++place) {
    if (nearest_source(place, factor, size) != place / times) return false;
  }
  return true;
}

}  // namespace modelwhy::passes
