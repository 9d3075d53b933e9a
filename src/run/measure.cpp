#include "run/measure.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "traces/etdump.h"
#include "traces/op_times.h"

namespace modelwhy {
namespace {

constexpr double kUntracedMs = 1500;
constexpr double kTracedMs = 1000;
constexpr double kRaceMs = 2000;
constexpr double kTurnMs = 10;  // of one program: long enough to outlast the other's cache use
constexpr double kLongCallMs = 2000;

int calls_within(double budget_ms, double call_ms, int least, int most) {
  return static_cast<int>(std::clamp<double>(budget_ms / std::max(call_ms, 1e-3), least, most));
}

double sum(const std::vector<double>& items) {
  return std::accumulate(items.begin(), items.end(), 0.0);
}

}  // namespace

Measurement measure(const Program& program, const Graph& graph, const Values& inputs,
                    const RunOptions& options) {
  Runner runner(options);
  const Runner::Session plain = runner.load(program);
  runner.set_inputs(plain, inputs);
  Measurement result{.threads = plain.threads, .load_ms = plain.load_ms};
  result.first_call_ms = runner.call(plain, 1).at(0);

  const size_t least = result.first_call_ms > kLongCallMs ? 2 : 5;
  constexpr size_t kMostCalls = 5000;
  std::vector<double> calls = runner.call(plain, 1);
  while (calls.size() < least || (sum(calls) < kUntracedMs && calls.size() < kMostCalls)) {
    const auto more =
        runner.call(plain, calls_within(kUntracedMs / 10, calls.back(), 1, kMostCalls / 10));
    calls.insert(calls.end(), more.begin(), more.end());
  }
  result.call_ms = spread_of(calls);
  result.calls = calls.size();
  runner.unload(plain);

  const Runner::Session traced = runner.load(program, true);
  runner.set_inputs(traced, inputs);
  runner.call(traced, 1);
  constexpr int kMostTracedCalls = 30;
  result.traced_call_ms =
      spread_of(
          runner.call(traced, calls_within(kTracedMs, result.call_ms.median, 1, kMostTracedCalls)))
          .median;
  std::vector<TracedCall> recorded = read_etdump(runner.trace(traced));
  if (recorded.size() > 1) recorded.erase(recorded.begin());  // the first call plans workspaces
  result.times = op_times(graph, recorded);
  result.times.scale_to(result.call_ms.median);
  return result;
}

Race race(const Program& first, const Program& second, const Values& inputs,
          const RunOptions& options) {
  struct Entrant {
    Runner::Session session;
    double last_ms = 0;
    std::vector<double> turns;
  };
  Runner runner(options);
  std::vector<Entrant> entrants;
  for (const Program* program : {&first, &second}) {
    const Runner::Session session = runner.load(*program);
    runner.set_inputs(session, inputs);
    entrants.push_back({session, runner.call(session, 1).at(0), {}});
  }
  const size_t least = entrants[0].last_ms > kLongCallMs ? 2 : 7;
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double, std::milli>(kRaceMs);
  std::vector<double> ratios;
  while (ratios.size() < least || std::chrono::steady_clock::now() < deadline) {
    for (Entrant& entrant : entrants) {
      // A short call is repeated, and its first run left out: the other program had the caches.
      constexpr double kCacheBoundMs = 200;
      const int count =
          entrant.last_ms > kCacheBoundMs ? 1 : calls_within(kTurnMs, entrant.last_ms, 2, 200);
      std::vector<double> calls = runner.call(entrant.session, count);
      if (count > 1) calls.erase(calls.begin());
      entrant.turns.push_back(entrant.last_ms = spread_of(calls).median);
    }
    ratios.push_back(entrants[0].last_ms / entrants[1].last_ms);
  }
  Race result{.threads = entrants[0].session.threads,
              .speedup = spread_of(ratios),
              .first_ms = spread_of(entrants[0].turns).median,
              .second_ms = spread_of(entrants[1].turns).median};

  // The first load also paid for starting XNNPACK, so both are loaded again.
  for (const Entrant& entrant : entrants) runner.unload(entrant.session);
  const auto load_ms = [&](const Program& program) {
    const Runner::Session session = runner.load(program);
    runner.unload(session);
    return session.load_ms;
  };
  result.first_load_ms = std::min(entrants[0].session.load_ms, load_ms(first));
  result.second_load_ms = std::min(entrants[1].session.load_ms, load_ms(second));
  return result;
}

}  // namespace modelwhy
