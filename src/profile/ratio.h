#pragma once

#include <array>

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
  Ratio inverse() const { return {1 / value, 1 / high, 1 / low}; }
};

// For each program, its time in each turn or round.
using Samples = std::vector<std::vector<double>>;

// A time for each program. They divide to the medians of the turns' ratios to the first program,
// which the machine's drift does not move.
std::vector<double> times_in_turns(const Samples& turns);

struct PairedTime {
  double ms = 0;
  Ratio ratio;  // exactly `ms` over the first program's
};

// For two or more independent rounds. A ratio is their geometric mean, with its 99% interval. From
// eight rounds on, the highest and the lowest fifth are left out.
std::vector<PairedTime> times_in_rounds(const Samples& rounds);

// For calls that were not timed in turns. The interval spans both spreads.
Ratio ratio_of_spreads(const Spread& before, const Spread& after);

// How the time of a call, or of a workload, differs between two models.
struct TimeChange {
  std::optional<double> ratio;  // the second's time over the first's
  Basis basis = Basis::Predicted;
  std::optional<bool> significant;               // known for measured times, and equal structures
  std::optional<Ratio> interval;                 // for measured times
  std::optional<std::array<double, 2>> call_ms;  // with the ratio, to which they divide
};

TimeChange measured_change(const Ratio& ratio, const std::array<double, 2>& call_ms);

struct CalledChange {
  TimeChange change;
  size_t calls = 1;
};

// Of all the calls, whose times must be on one scale. It has no ratio if a part has none. The ends
// of its interval have every part at that end of its own.
TimeChange total_change(const std::vector<CalledChange>& parts);

}  // namespace modelwhy
