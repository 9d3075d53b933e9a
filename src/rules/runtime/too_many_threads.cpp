#include <fmt/format.h>

#include <algorithm>

#include "analysis/shapes.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

constexpr double kClearlySlower = 1.25;

bool has_fewer_threads(const Setting& a, const Setting& b) {
  return a.threads < b.threads && a.is_mapped == b.is_mapped &&
         a.caches_weights == b.caches_weights;
}

std::optional<Finding> from_sweep(const Context& context, OpTimes& times) {
  const std::vector<Variant>& variants = context.measured->variants;
  const Variant* slow = nullptr;
  const Variant* fast = nullptr;
  double worst = kClearlySlower;
  for (const Variant& more : variants) {
    for (const Variant& fewer : variants) {
      if (!has_fewer_threads(fewer.setting, more.setting) || more.ratio < worst * fewer.ratio)
        continue;
      std::tie(slow, fast, worst) = std::tuple(&more, &fewer, more.ratio / fewer.ratio);
    }
  }
  if (slow == nullptr) return {};
  const int cores = context.measured->cores;
  if (slow == variants.data()) {
    const double rest_ms = times.rest_ms;
    times.scale_to(times.total_ms() / worst);
    times.rest_ms = rest_ms;
  }
  return Finding{.severity = severity_of_share(1 - 1 / worst),
                 .subject = "threads that wait for each other",
                 .message = fmt::format(
                     "In interleaved runs, a call takes {:.1f} times as long on {} threads ({}) as "
                     "on {} ({}).{}",
                     worst, slow->setting.threads, format_ms(slow->call_ms.median),
                     fast->setting.threads, format_ms(fast->call_ms.median),
                     cores > 0 && cores < slow->setting.threads
                         ? fmt::format(" The process may use only {}.", count_of(cores, "core"))
                         : "")};
}

Finding threads_suspicion(std::string message) {
  return {
      .subject = "what looks like threads that wait for each other",
      .message = std::move(message),
      .certainty = Certainty::Suspected,
      .evidence = "A recording does not give the number of threads; time the device with fewer."};
}

// A thread that has lost its core stalls the
// delegate's nodes, which share out their work, and not the kernels, which mostly do not.
std::optional<Finding> from_unevenness(const Context& context, OpTimes& times) {
  constexpr size_t kLeastCalls = 5;
  constexpr double kUneven = 2;
  const Measurement& measured = *context.measured;
  if (measured.threads > 0 || measured.calls < kLeastCalls || times.op_low_ms.empty()) return {};
  double typical = 0;
  double best = 0;
  double kernels = 0;
  double kernels_best = 0;
  for (size_t i = 0; i < times.op_ms.size(); ++i) {
    const Op& op = context.method.ops[i];
    if (op.is_xnnpack())
      std::tie(typical, best) = std::pair(typical + times.op_ms[i], best + times.op_low_ms[i]);
    if (op.is_kernel())
      std::tie(kernels, kernels_best) =
          std::pair(kernels + times.op_ms[i], kernels_best + times.op_low_ms[i]);
  }
  if (typical < kUneven * best || kernels > kUneven * kernels_best) return {};
  for (size_t i = 0; i < times.op_ms.size(); ++i) {
    if (context.method.ops[i].is_xnnpack()) times.op_ms[i] = times.op_low_ms[i];
  }
  return threads_suspicion(
      fmt::format("XNNPACK's nodes take {} in a typical call, but {} at their best.",
                  format_ms(typical), format_ms(best)));
}

// Waking more threads than there are cores adds a fixed wait to each node, which the small ones
// show. In recordings of five models on 2 cores they took 8 to 21 microseconds with 2 threads,
// and 32 to 101 with 16, mostly over twice what the large nodes suggest.
std::optional<Finding> from_small_nodes(const Context& context, OpTimes& times) {
  constexpr double kTinyMs = 0.001;  // as predicted; such a node runs on one thread
  constexpr double kSmallMs = 0.012;
  constexpr double kLargeMs = 0.03;
  constexpr double kLeastStalledMs = 0.03;
  constexpr double kOutOfStep = 1.8;
  constexpr size_t kLeastNodes = 5;
  const Graph& method = context.method;
  if (context.measured->threads > 0 || method.values.empty()) return {};
  const OpTimes predicted = predicted_times(method);
  std::vector<double> slownesses;
  std::vector<double> small_ms;
  std::vector<double> small_predicted_ms;
  for (size_t i = 0; i < method.ops.size(); ++i) {
    if (!method.ops[i].is_xnnpack() || predicted.op_ms[i] <= kTinyMs || times.op_ms[i] == 0)
      continue;
    if (analysis::touches_bound(method, method.ops[i])) continue;
    if (predicted.op_ms[i] > kLargeMs) {
      slownesses.push_back(times.op_ms[i] / predicted.op_ms[i]);
    } else if (predicted.op_ms[i] <= kSmallMs) {
      small_ms.push_back(times.op_ms[i]);
      small_predicted_ms.push_back(predicted.op_ms[i]);
    }
  }
  if (slownesses.empty() || small_ms.size() < kLeastNodes) return {};
  const double typical_ms = spread_of(small_ms).median;
  const double due_ms = spread_of(small_predicted_ms).median * spread_of(slownesses).median;
  const double wait_ms = typical_ms - due_ms;
  if (typical_ms < kLeastStalledMs || typical_ms < kOutOfStep * due_ms) return {};
  for (size_t i = 0; i < method.ops.size(); ++i) {
    if (method.ops[i].is_xnnpack()) times.op_ms[i] -= std::min(wait_ms, times.op_ms[i]);
  }
  return threads_suspicion(
      fmt::format("A small XNNPACK node takes {}, where the large ones suggest {}.",
                  format_ms(typical_ms), format_ms(due_ms)));
}

std::optional<Finding> from_waiting_samples(const Breakdown& samples) {
  // While a plain kernel runs, the other threads of a healthy pool spin too.
  constexpr double kMuchSpinning = 0.25;
  constexpr double kMostlySpinning = 0.75;
  const Breakdown::BuildSign* seen = samples.find(Sign::SpinningThreads);
  if (seen == nullptr || seen->share < kMuchSpinning) return {};
  return Finding{.severity = seen->share < kMostlySpinning ? Severity::Low : Severity::Medium,
                 .subject = "threads that have no work",
                 .message = fmt::format(
                     "{} of the samples are in threads that spin for want of work, such as {}.",
                     format_share(seen->share), seen->example)};
}

std::optional<Finding> find_too_many_threads(const Context& context, OpTimes& times) {
  std::optional<Finding> found;
  for (const auto look : {from_sweep, from_unevenness, from_small_nodes}) {
    if (!found && context.measured != nullptr) found = look(context, times);
  }
  return found || context.samples == nullptr ? found : from_waiting_samples(*context.samples);
}

}  // namespace

const Rule kTooManyThreads = {
    {"too-many-threads", "ExecuTorch", "The file is healthy, but it runs on too many threads.",
     "XNNPACK shares each node out among all threads and waits for the last. One thread on a slow "
     "core, or on none, holds up every node: one phone took 6.7 ms on four threads and 79 ms on "
     "eight. The finding comes from interleaved runs with fewer threads, which is done when there "
     "are more than four or more than the cores, or with `profile --threads 1,2,4`. In a recording "
     "it is a suspicion, from nodes whose times vary widely between calls, or from a fixed wait in "
     "each small node.",
     "Use as many threads as there are performance cores, or fewer: call "
     "`get_threadpool()->_unsafe_reset_threadpool(n)` before the model is loaded. The default has "
     "counted the cores wrongly on some phones and on x86.",
     ""},
    find_too_many_threads};

}  // namespace modelwhy::runtime_rules
