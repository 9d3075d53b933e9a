#pragma once

#include "profile/profile.h"

namespace modelwhy {

// A time that the user took with a stopwatch.
struct WallOptions {
  std::optional<double> ms;
  std::optional<size_t> calls;
};

// The calls of one method within that time.
struct WallCalls {
  std::string method;  // empty if there is no other
  size_t calls = 0;
  double call_ms = 0;
  double total_ms = 0;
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
  std::vector<WallCalls> methods;
  std::string sentence;
};

constexpr std::string_view name_of(Wall::Count count) {
  return count == Wall::Count::Given      ? "given"
         : count == Wall::Count::Recorded ? "recorded"
                                          : "inferred";
}

// What a stopwatch may have seen several times over: one call, or a call of an encoder and 20 of a
// decoder.
struct Round {
  std::vector<WallCalls> methods;  // without their totals
  std::optional<double> load_ms;
  double first_extra_ms = 0;  // what the first call of each method takes beyond a later one
  size_t recorded = 0;        // how many rounds a recording holds
  double recorded_ms = 0;
};

Wall reconcile(double wall_ms, std::optional<size_t> rounds, const Round& round);

}  // namespace modelwhy
