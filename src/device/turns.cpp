#include "device/turns.h"

#include <algorithm>
#include <chrono>

#include "profile/ratio.h"

namespace modelwhy {

TimedMethod::TimedMethod(Runner& its_runner, const MethodFile& program, const Values& inputs)
    : runner(&its_runner), session(runner->load(program)) {
  runner->set_inputs(session, inputs);
  first_call_ms = runner->call(session, 1).at(0);
}

void take_turns(std::vector<TimedMethod>& timed_methods, double budget_ms, size_t least) {
  constexpr double kTurnMs = 10;  // long enough to outlast another timed_method's use of the caches
  constexpr double kCacheBoundMs = 200;
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double, std::milli>(budget_ms);
  while (timed_methods[0].turns.size() < least || std::chrono::steady_clock::now() < deadline) {
    for (TimedMethod& timed_method : timed_methods) {
      // A short call is repeated, and its first run left out: another timed_method had the caches.
      const double last_ms =
          timed_method.turns.empty() ? timed_method.first_call_ms : timed_method.turns.back();
      const double turn_ms = std::max(kTurnMs, timed_method.runner->least_turn_ms());
      const int count = last_ms > kCacheBoundMs ? 1 : calls_within(turn_ms, last_ms, 2, 200);
      std::vector<double> calls = timed_method.runner->call(timed_method.session, count);
      if (count > 1) calls.erase(calls.begin());
      timed_method.turns.push_back(spread_of(calls).median);
    }
  }
}

std::vector<double> call_times(const std::vector<TimedMethod>& timed_methods) {
  Samples turns(timed_methods.size());
  std::ranges::transform(timed_methods, turns.begin(), &TimedMethod::turns);
  return times_in_turns(turns);
}

int calls_within(double budget_ms, double call_ms, int least, int most) {
  return static_cast<int>(std::clamp<double>(budget_ms / std::max(call_ms, 1e-3), least, most));
}

}  // namespace modelwhy
