#include "tasks/stopwatch.h"

#include <numeric>

#include "base/error.h"

namespace modelwhy {
namespace {

struct MethodTimes {
  double call_ms = 0;
  std::optional<double> first_call_ms;
  std::optional<double> load_ms;
  bool is_predicted = false;
};

MethodTimes times_for_wall(const Explanation& method) {
  if (const auto& measured = method.measurement)
    return {measured->call_ms.median, measured->first_call_ms, measured->load_ms};
  if (const auto& device = method.overview.device_times; device && device->call_ms)
    return {.call_ms = device->call_ms->median, .load_ms = device->first_load_ms};
  if (method.ops.planning)
    fail("{}: --wall needs a timed call; add a saved profile, an Xcode report or an ETDump",
         method.overview.path);
  return {.call_ms = method.ops.total_ms, .is_predicted = true};
}

}  // namespace

Wall split_wall(const WallOptions& options, const std::vector<Explanation>& methods,
                const Workload& workload) {
  std::vector<std::pair<const Explanation*, size_t>> called;
  size_t all_calls = 0;
  size_t rounds = 0;
  for (const Explanation& method : methods) {
    const size_t calls = workload.calls_of(method.overview.method);
    if (calls == 0 || !workload.is_known() || options.calls) continue;
    called.emplace_back(&method, calls);
    all_calls += calls;
    rounds = std::gcd(rounds, calls);
  }
  const bool is_given = workload.source == Workload::Source::Given && rounds > 0;
  if (called.empty()) called = {{methods.data(), rounds = 1}};

  Round round;
  bool is_predicted = false;
  const std::optional<Tally> tally = methods[0].measurement.value_or(Measurement()).tally;
  for (const auto& [method, calls] : called) {
    const MethodTimes times = times_for_wall(*method);
    round.methods.push_back(
        {methods.size() > 1 ? method->overview.method : "", calls / rounds, times.call_ms});
    round.first_extra_ms += times.first_call_ms.value_or(times.call_ms) - times.call_ms;
    if (times.load_ms) round.load_ms = *times.load_ms + round.load_ms.value_or(0);
    is_predicted = is_predicted || times.is_predicted;
  }
  if (tally && tally->load_ms) round.load_ms = tally->load_ms;
  if (tally && (called.size() == 1 || all_calls == tally->calls || !is_given)) {
    round.recorded = called.size() == 1 ? tally->calls : rounds;
    round.recorded_ms = tally->total_ms;
  }
  Wall wall = reconcile(options.ms.value_or(0), is_given ? rounds : options.calls, round);
  if (is_predicted) wall.sentence += " The time of a call is only predicted, so this is rough.";
  return wall;
}

}  // namespace modelwhy
