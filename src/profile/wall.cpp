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

// "20 calls of 25 ms", or "1 call of encoder at 300 ms and 20 calls of decoder at 25 ms"
std::string calls_in(const Wall& wall) {
  std::vector<std::string> parts;
  for (const WallCalls& part : wall.methods) {
    parts.push_back(fmt::format("{} of {}{}", count_of(part.calls, "call"),
                                part.method.empty() ? "" : part.method + " at ",
                                format_ms(part.call_ms)));
  }
  return join(parts, " and ");
}

std::string sentence_of(const Wall& wall, const Round& round) {
  const std::string figure = format_wall(wall.wall_ms);
  const std::string calls = calls_in(wall);
  if (wall.calls_ms > kSlack * wall.wall_ms) {
    return fmt::format("Your {} is less than {} ({}), so it is of {}a faster run.", figure, calls,
                       format_wall(wall.calls_ms), wall.calls > 1 ? "fewer calls or " : "");
  }
  const std::string load =
      wall.load_ms > 0 ? fmt::format("the load ({}) and ", format_wall(wall.load_ms)) : "";
  const char* no_load =
      wall.load_ms == 0 && round.load_ms > 0 ? " It leaves no room for the load." : "";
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

Wall reconcile(double wall_ms, std::optional<size_t> rounds, const Round& round) {
  double round_ms = 0;
  size_t round_calls = 0;
  for (const WallCalls& part : round.methods) {
    round_ms += static_cast<double>(part.calls) * part.call_ms;
    round_calls += part.calls;
  }
  round_ms = std::max(round_ms, 1e-6);
  Wall wall{.wall_ms = wall_ms};
  const auto take = [&](size_t count, bool with_load) {
    wall.calls = count * round_calls;
    wall.load_ms = with_load ? round.load_ms.value_or(0) : 0;
    wall.calls_ms = count == round.recorded ? round.recorded_ms
                                            : (with_load ? round.first_extra_ms : 0) +
                                                  round_ms * static_cast<double>(count);
    wall.outside_ms = wall_ms - wall.load_ms - wall.calls_ms;
    wall.methods = round.methods;
    for (WallCalls& part : wall.methods) {
      part.total_ms = wall.calls_ms * static_cast<double>(part.calls) * part.call_ms / round_ms;
      part.calls *= count;
    }
    return wall.load_ms + wall.calls_ms <= kSlack * wall_ms;
  };
  // A recording of one call is a sample, and one that outlasts the figure is of something else.
  const bool is_of_this_run =
      round.recorded * round_calls > 1 && round.recorded_ms <= kSlack * wall_ms;
  wall.count = rounds           ? Wall::Count::Given
               : is_of_this_run ? Wall::Count::Recorded
                                : Wall::Count::Inferred;
  const size_t known = rounds.value_or(is_of_this_run ? round.recorded : 1);
  const bool with_load = take(known, true);
  take(known, with_load);
  const size_t to_fill =
      known + static_cast<size_t>(std::max(std::round(wall.outside_ms / round_ms), 0.0));
  wall.calls_to_fill = to_fill * round_calls;
  if (wall.count == Wall::Count::Inferred) take(to_fill, with_load);
  wall.sentence = sentence_of(wall, round);
  return wall;
}

}  // namespace modelwhy
