#include "profile/wall.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace modelwhy {
namespace {

// A stopwatch figure is rounded, and is seldom of the very run that was traced.
constexpr double kSlack = 1.1;

std::string format_wall(double ms) {
  return ms >= 1000 ? fmt::format("{:.3g} s", ms / 1000) : format_ms(ms);
}

std::string sentence_of(const Wall& wall, const Measurement& measured) {
  const std::string figure = format_wall(wall.wall_ms);
  const std::string calls =
      fmt::format("{} of {}", count_of(wall.calls, "call"), format_ms(measured.call_ms.median));
  if (wall.calls_ms > kSlack * wall.wall_ms) {
    return fmt::format("Your {} is less than {} ({}), so it is of {}a faster run.", figure, calls,
                       format_wall(wall.calls_ms), wall.calls > 1 ? "fewer calls or " : "");
  }
  const std::string load =
      wall.load_ms > 0 ? fmt::format("the load ({}) and ", format_wall(wall.load_ms)) : "";
  const char* no_load =
      wall.load_ms == 0 && measured.load_ms > 0 ? " It leaves no room for the load." : "";
  if (wall.count == Wall::Count::Inferred) {
    return fmt::format(
        "Your {} would be {}about {}, if nothing else took time.{} Give --calls to see what is "
        "left over.",
        figure, load, calls, no_load);
  }
  return fmt::format("Your {} is {}{}{} ({}), with {} ({}) outside the model.{}", figure, load,
                     wall.count == Wall::Count::Recorded ? "the recorded " : "", calls,
                     format_wall(wall.calls_ms), format_wall(std::max(wall.outside_ms, 0.0)),
                     format_share(std::max(wall.outside_ms, 0.0) / wall.wall_ms), no_load);
}

}  // namespace

Wall reconcile(double wall_ms, std::optional<size_t> calls, const Measurement& measured) {
  const double call_ms = std::max(measured.call_ms.median, 1e-6);
  const double first_ms = measured.first_call_ms.value_or(call_ms);
  const Tally tally = measured.tally.value_or(Tally());
  Wall wall{.wall_ms = wall_ms};
  const auto take = [&](size_t count, bool with_load) {
    wall.calls = count;
    wall.load_ms = with_load ? measured.load_ms.value_or(0) : 0;
    wall.calls_ms = count == tally.calls ? tally.total_ms
                                         : (with_load ? first_ms : call_ms) +
                                               call_ms * static_cast<double>(count - 1);
    wall.outside_ms = wall_ms - wall.load_ms - wall.calls_ms;
    return wall.load_ms + wall.calls_ms <= kSlack * wall_ms;
  };
  const auto more_calls = [&] {
    return static_cast<size_t>(std::max(std::round(wall.outside_ms / call_ms), 0.0));
  };
  // A recording of one call is a sample, and one that outlasts the figure is of something else.
  const bool is_of_this_run = tally.calls > 1 && tally.total_ms <= kSlack * wall_ms;
  wall.count = calls            ? Wall::Count::Given
               : is_of_this_run ? Wall::Count::Recorded
                                : Wall::Count::Inferred;
  const size_t known = calls.value_or(is_of_this_run ? tally.calls : 1);
  const bool with_load = take(known, true);
  take(known, with_load);
  wall.calls_to_fill = known + more_calls();
  if (wall.count == Wall::Count::Inferred) take(wall.calls_to_fill, with_load);
  wall.sentence = sentence_of(wall, measured);
  return wall;
}

}  // namespace modelwhy
