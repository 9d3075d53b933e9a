#include "run/duel.h"

#include <chrono>

#include "base/progress.h"
#include "run/turns.h"

namespace modelwhy {

Duel duel(const std::array<Contender, 2>& contenders, const RunOptions& options) {
  constexpr double kRoundMs = 250;
  constexpr size_t kMostRounds = 24;
  constexpr double kWideInterval = 1.08;
  constexpr std::chrono::seconds kPatience(15);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;

  const Progress progress("Timing the two models in turns");
  Runner runner(options);
  runner.start({contenders[0].program, contenders[1].program});
  Duel result;
  std::vector<double> ratios;
  std::array<std::vector<double>, 2> times;
  for (size_t least = 6;;) {
    progress.step("round " + std::to_string(ratios.size() + 1));
    const size_t first = ratios.size() % 2;
    std::vector<Entrant> entrants;
    for (const size_t side : {first, 1 - first})
      entrants.emplace_back(runner, contenders[side].program, contenders[side].inputs);
    const bool is_long = entrants[0].first_call_ms + entrants[1].first_call_ms > kLongCallMs;
    take_turns(entrants, kRoundMs, is_long ? 1 : 3);
    ratios.push_back(ratio_in_turns(entrants[1 - first], entrants[first]).median);
    for (const size_t side : {0, 1}) {
      times[side].push_back(spread_of(entrants[side ^ first].turns).median);
      runner.unload(entrants[side].session);
    }
    if (is_long) least = 3;
    if (ratios.size() < least) continue;
    // On a noisy machine, more rounds are taken until the interval is narrow.
    result.ratio = ratio_of_rounds(ratios);
    if (result.ratio.high < kWideInterval * result.ratio.low || ratios.size() == kMostRounds ||
        std::chrono::steady_clock::now() > deadline)
      break;
  }
  result.call_ms = {spread_of(times[0]).median, spread_of(times[1]).median};
  return result;
}

}  // namespace modelwhy
