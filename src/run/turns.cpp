#include "run/turns.h"

#include <algorithm>
#include <chrono>

#include "profile/ratio.h"

namespace modelwhy {

Entrant::Entrant(Runner& its_runner, const Program& program, const Values& inputs)
    : runner(&its_runner), session(runner->load(program)) {
  runner->set_inputs(session, inputs);
  first_call_ms = runner->call(session, 1).at(0);
}

void take_turns(std::vector<Entrant>& entrants, double budget_ms, size_t least) {
  constexpr double kTurnMs = 10;  // long enough to outlast another entrant's use of the caches
  constexpr double kCacheBoundMs = 200;
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double, std::milli>(budget_ms);
  while (entrants[0].turns.size() < least || std::chrono::steady_clock::now() < deadline) {
    for (Entrant& entrant : entrants) {
      // A short call is repeated, and its first run left out: another entrant had the caches.
      const double last_ms = entrant.turns.empty() ? entrant.first_call_ms : entrant.turns.back();
      const int count = last_ms > kCacheBoundMs ? 1 : calls_within(kTurnMs, last_ms, 2, 200);
      std::vector<double> calls = entrant.runner->call(entrant.session, count);
      if (count > 1) calls.erase(calls.begin());
      entrant.turns.push_back(spread_of(calls).median);
    }
  }
}

std::vector<double> call_times(const std::vector<Entrant>& entrants) {
  Samples turns(entrants.size());
  std::ranges::transform(entrants, turns.begin(), &Entrant::turns);
  return times_in_turns(turns);
}

int calls_within(double budget_ms, double call_ms, int least, int most) {
  return static_cast<int>(std::clamp<double>(budget_ms / std::max(call_ms, 1e-3), least, most));
}

}  // namespace modelwhy
