#pragma once

#include "profile/profile.h"

namespace modelwhy {

// A time that the user took with a stopwatch.
struct WallOptions {
  std::optional<double> ms;
  std::optional<size_t> calls;
};

// That time, split into parts that add up to it.
struct Wall {
  double wall_ms = 0;
  double load_ms = 0;
  double calls_ms = 0;
  double outside_ms = 0;  // negative if the figure is shorter than its calls
  size_t calls = 0;
  enum class Count { Given, Recorded, Inferred } count = Count::Inferred;
  size_t calls_to_fill = 0;  // how many calls would leave nothing outside
  std::string sentence;
};

constexpr std::string_view name_of(Wall::Count count) {
  return count == Wall::Count::Given      ? "given"
         : count == Wall::Count::Recorded ? "recorded"
                                          : "inferred";
}

Wall reconcile(double wall_ms, std::optional<size_t> calls, const Measurement& measured);

}  // namespace modelwhy
