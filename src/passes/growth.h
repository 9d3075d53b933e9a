#pragma once

#include <algorithm>
#include <cstdint>

namespace modelwhy::passes {

// How much larger something may become: by a share of itself or by some bytes, whichever is more.
struct Growth {
  double share = 0;
  double bytes = 0;

  int64_t of(int64_t size) const {
    constexpr double kMost = 0x1p60;
    return static_cast<int64_t>(
        std::min(std::max(share * static_cast<double>(size), bytes), kMost));
  }
  Growth or_more(const Growth& other) const {
    return {std::max(share, other.share), std::max(bytes, other.bytes)};
  }
};

// What a repair may add unless --max-growth allows more.
constexpr Growth kFileGrowth = {0.25, 4e6};
constexpr Growth kPeakGrowth = {0.05, 2e6};
constexpr Growth kPrefillPeakGrowth = {0.25, 16e6};  // a chunk of tokens needs room for them all

}  // namespace modelwhy::passes
