#include "device/interleaved.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/progress.h"
#include "base/text.h"
#include "device/turns.h"

namespace modelwhy {
namespace {

// Each round, another contender is loaded and called first. The result is in their own order.
std::vector<TimedMethod> run_round(Runner& runner, const std::vector<MethodToTime>& contenders,
                                   size_t round) {
  constexpr double kMsForEach = 125;
  const size_t count = contenders.size();
  std::vector<TimedMethod> timed_methods;
  for (size_t i = 0; i < count; ++i) {
    const MethodToTime& contender = contenders[(round + i) % count];
    timed_methods.emplace_back(runner, contender.program, contender.inputs);
  }
  take_turns(timed_methods, kMsForEach * static_cast<double>(count), 1);
  for (const TimedMethod& timed_method : timed_methods) runner.unload(timed_method.session);
  std::ranges::rotate(timed_methods, timed_methods.end() - static_cast<ptrdiff_t>(round % count));
  return timed_methods;
}

}  // namespace

InterleavedTiming time_interleaved(const std::vector<MethodToTime>& contenders,
                                   const RunOptions& options, Aim aim) {
  const Progress progress(fmt::format("Timing {}", count_of(contenders.size(), "model")));
  Runner runner(options);
  std::vector<MethodFile> programs(contenders.size());
  std::ranges::transform(contenders, programs.begin(), &MethodToTime::program);
  runner.start(programs);

  const auto start = options.working_time();
  InterleavedTiming result{
      .entries = std::vector(contenders.size(), InterleavedTiming::Entry{.load_ms = INFINITY})};
  Samples rounds(contenders.size());
  for (Effort spent;;) {
    progress.step("round " + std::to_string(spent.rounds + 1));
    const std::vector<TimedMethod> timed_methods = run_round(runner, contenders, spent.rounds++);
    const std::vector<double> times = call_times(timed_methods);
    for (size_t i = 0; i < times.size(); ++i) {
      rounds[i].push_back(times[i]);
      // The first load also pays for starting XNNPACK.
      result.entries[i].load_ms =
          std::min(result.entries[i].load_ms, timed_methods[i].session.load_ms);
    }
    result.threads = timed_methods[0].session.threads;
    if (spent.rounds < kFewestRounds) continue;

    const std::vector<PairedTime> paired = times_in_rounds(rounds);
    spent.seconds = std::chrono::duration<double>(options.working_time() - start).count();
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
