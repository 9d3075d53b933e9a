#include "run/race.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/progress.h"
#include "base/text.h"
#include "run/turns.h"

namespace modelwhy {
namespace {

// Each round, another contender is loaded and called first. The result is in their own order.
std::vector<Entrant> run_round(Runner& runner, const std::vector<Contender>& contenders,
                               size_t round) {
  constexpr double kMsForEach = 125;
  const size_t count = contenders.size();
  std::vector<Entrant> entrants;
  for (size_t i = 0; i < count; ++i) {
    const Contender& contender = contenders[(round + i) % count];
    entrants.emplace_back(runner, contender.program, contender.inputs);
  }
  take_turns(entrants, kMsForEach * static_cast<double>(count), 1);
  for (const Entrant& entrant : entrants) runner.unload(entrant.session);
  std::ranges::rotate(entrants, entrants.end() - static_cast<ptrdiff_t>(round % count));
  return entrants;
}

}  // namespace

Race race(const std::vector<Contender>& contenders, const RunOptions& options, Aim aim) {
  const Progress progress(fmt::format("Timing {}", count_of(contenders.size(), "model")));
  Runner runner(options);
  std::vector<Program> programs(contenders.size());
  std::ranges::transform(contenders, programs.begin(), &Contender::program);
  runner.start(programs);

  const auto start = std::chrono::steady_clock::now();
  Race result{.entries = std::vector(contenders.size(), Race::Entry{.load_ms = INFINITY})};
  Samples rounds(contenders.size());
  for (Effort spent;;) {
    progress.step("round " + std::to_string(spent.rounds + 1));
    const std::vector<Entrant> entrants = run_round(runner, contenders, spent.rounds++);
    const std::vector<double> times = call_times(entrants);
    for (size_t i = 0; i < times.size(); ++i) {
      rounds[i].push_back(times[i]);
      // The first load also pays for starting XNNPACK.
      result.entries[i].load_ms = std::min(result.entries[i].load_ms, entrants[i].session.load_ms);
    }
    result.threads = entrants[0].session.threads;
    if (spent.rounds < kFewestRounds) continue;

    const std::vector<PairedTime> paired = times_in_rounds(rounds);
    spent.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    spent.has_long_calls = std::ranges::max(paired, {}, &PairedTime::ms).ms > kLongCallMs / 2;
    for (size_t i = 0; i < paired.size(); ++i)
      result.entries[i] = {paired[i].ms, result.entries[i].load_ms, paired[i].ratio};
    if (std::all_of(paired.begin() + 1, paired.end(), [&](const PairedTime& time) {
          return has_enough_rounds(time.ratio, spent, aim);
        }))
      return result;
  }
}

}  // namespace modelwhy
