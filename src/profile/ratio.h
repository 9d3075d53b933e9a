#pragma once

#include "profile/profile.h"

namespace modelwhy {

// Two loads of one file differ by up to this much, with nothing in the file to blame.
constexpr double kLeastDifference = 1.03;

// One time over another, with the interval in which the truth should lie.
struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;

  bool is_significant() const;
};

// The geometric mean of two or more independent ratios, with its 99% interval.
Ratio ratio_of_rounds(const std::vector<double>& ratios);

// For calls that were not timed in turns. The interval spans both spreads.
Ratio ratio_of_spreads(const Spread& before, const Spread& after);

}  // namespace modelwhy
