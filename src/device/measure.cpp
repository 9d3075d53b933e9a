#include "device/measure.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/progress.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "device/turns.h"
#include "traces/executorch/etdump.h"
#include "traces/executorch/op_times.h"

namespace modelwhy {
namespace {

constexpr double kUntracedMs = 1500;
constexpr double kTracedMs = 1000;

double sum(const std::vector<double>& items) {
  return std::accumulate(items.begin(), items.end(), 0.0);
}

// Whether more calls would move the median by under about half a percent. Its standard error is
// near half of the width of the middle 80%, over the root of the count.
bool is_settled(const std::vector<double>& calls) {
  constexpr double kLeastMs = 400;  // past a processor's first burst of speed
  constexpr size_t kFewestCalls = 8;
  const Spread spread = spread_of(calls);
  return sum(calls) >= kLeastMs && calls.size() >= kFewestCalls &&
         spread.high - spread.low <= 0.01 * spread.median * std::sqrt(calls.size());
}

}  // namespace

Measurement measure(const MethodFile& program, const Graph& graph, const Values& inputs,
                    const RunOptions& options) {
  const Progress progress("Running the model");
  Runner runner(options);
  const TimedMethod untraced(runner, program, inputs);
  const Runner::Session& plain = untraced.session;
  Measurement result{.machine = options.machine(),
                     .runner = plain.runtime,
                     .threads = plain.threads,
                     .cores = plain.cores,
                     .load_ms = plain.load_ms,
                     .first_call_ms = untraced.first_call_ms};

  const size_t least = untraced.first_call_ms > kLongCallMs ? 2 : 5;
  constexpr size_t kMostCalls = 5000;
  std::vector<double> calls = runner.call(plain, 1);
  while (calls.size() < least ||
         (sum(calls) < kUntracedMs && calls.size() < kMostCalls && !is_settled(calls))) {
    progress.step(count_of(calls.size(), "call") + " timed");
    const auto more =
        runner.call(plain, calls_within(kUntracedMs / 10, calls.back(), 1, kMostCalls / 10));
    calls.insert(calls.end(), more.begin(), more.end());
  }
  result.call_ms = spread_of(calls);
  result.calls = calls.size();
  runner.unload(plain);

  const Progress tracing("Timing each op");
  const Runner::Session traced = runner.load(program, true);
  runner.set_inputs(traced, inputs);
  runner.call(traced, 1);
  constexpr int kMostTracedCalls = 30;
  result.traced_call_ms =
      spread_of(
          runner.call(traced, calls_within(kTracedMs, result.call_ms.median, 1, kMostTracedCalls)))
          .median;
  result.times = executorch::op_times(graph, executorch::read_etdump(runner.trace(traced)).routes,
                                      predicted_times(graph));
  result.times.scale_to(result.call_ms.median);
  return result;
}

std::vector<Variant> sweep(const MethodFile& program, const Values& inputs, RunOptions options,
                           const std::vector<Setting>& settings) {
  constexpr double kVariantMs = 700;
  const Progress progress("Timing " + count_of(settings.size(), "setting"));
  // A process has one thread pool, and one peak of memory.
  std::deque<Runner> runners;
  std::vector<TimedMethod> timed_methods;
  for (const Setting& setting : settings) {
    options.threads = setting.threads;
    options.map_file = setting.is_mapped;
    options.cache_weights = setting.caches_weights;
    timed_methods.emplace_back(runners.emplace_back(options), program, inputs);
  }
  take_turns(timed_methods, kVariantMs * static_cast<double>(settings.size()),
             timed_methods[0].first_call_ms > kLongCallMs ? 2 : 7);
  const std::vector<double> times = call_times(timed_methods);
  std::vector<Variant> variants;
  for (const TimedMethod& timed_method : timed_methods) {
    const double ms = times[variants.size()];
    Setting setting = settings[variants.size()];
    setting.threads = timed_method.session.threads;
    const Spread turns = spread_of(timed_method.turns);
    variants.push_back({setting,
                        timed_method.session.load_ms,
                        timed_method.first_call_ms,
                        {ms, std::min(turns.low, ms), std::max(turns.high, ms)},
                        ms / times[0],
                        timed_method.runner->peak_bytes()});
  }
  return variants;
}

PeakMemory measure_memory(const MethodFile& program, const Values& inputs,
                          const RunOptions& options) {
  Runner runner(options);
  runner.start({program});
  const double idle = runner.peak_bytes();
  const Runner::Session session = runner.load(program);
  const double loaded = runner.peak_bytes();
  runner.set_inputs(session, inputs);
  runner.call(session, 2);
  double called = runner.peak_bytes();
  for (const Value& input : inputs) called -= static_cast<double>(input.data.size());
  return {static_cast<int64_t>(idle), static_cast<int64_t>(std::max(loaded, called) - idle)};
}

}  // namespace modelwhy
