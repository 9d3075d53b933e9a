#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "analysis/shapes.h"
#include "analysis/work.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "ir/ops/kernels.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

// Slowness is an op's time over the cost model's, whose rates are those of a fast desktop core.
// A phone's efficiency core is up to about this much slower. A debug build was reported at 360.
constexpr double kSlowestCore = 36;
// The most that two families of ops differ by in a sound build is about 5, on the benchmark models.
constexpr double kOutOfStep = 8;
constexpr double kLeastPredictedMs = 0.003;  // below it, the tracer's own time counts

constexpr const char* kBuildRelease =
    "Build ExecuTorch with -DCMAKE_BUILD_TYPE=Release (it is Debug if none is given), and time "
    "a release build of the app.";
constexpr const char* kBuildNative =
    "Build for the device's own architecture (arm64-v8a, or WebAssembly with SIMD) with "
    "-DCMAKE_BUILD_TYPE=Release, and time it on the device itself.";
constexpr const char* kBuildOptimized =
    "Build with -DEXECUTORCH_BUILD_KERNELS_OPTIMIZED=ON, and link optimized_native_cpu_ops_lib "
    "in place of portable_ops_lib.";

// Ops that one part of the build serves.
struct Family {
  std::vector<size_t> ops;
  std::vector<double> slownesses;

  std::optional<double> slowness() const {
    return ops.empty() ? std::nullopt : std::optional(spread_of(slownesses).median);
  }
};

struct Families {
  Family portable;
  Family optimizable;
  Family products;  // in XNNPACK
};

Families families_of(const Graph& method, const OpTimes& times) {
  const OpTimes predicted = predicted_times(method);
  Families families;
  for (size_t i = 0; i < method.ops.size(); ++i) {
    const Op& op = method.ops[i];
    if (predicted.op_ms[i] < kLeastPredictedMs || times.op_ms[i] <= 0) continue;
    if (analysis::touches_bound(method, op)) continue;  // it may have run at any size
    if (op.is_xnnpack() ? !is_matmul_or_conv(op.kind) : !op.is_kernel() || !op.pure) continue;
    Family& family = op.is_xnnpack()                       ? families.products
                     : executorch::is_optimized_kernel(op) ? families.optimizable
                                                           : families.portable;
    family.ops.push_back(i);
    family.slownesses.push_back(times.op_ms[i] / predicted.op_ms[i]);
  }
  return families;
}

template <typename Predicate>
void speed_up(const Graph& method, OpTimes& times, double factor, Predicate is_affected) {
  for (size_t i = 0; i < method.ops.size(); ++i) {
    if (is_affected(method.ops[i])) times.op_ms[i] /= factor;
  }
}

Finding suspicion(std::string subject, std::string message, std::string advice) {
  return {.subject = std::move(subject),
          .message = std::move(message),
          .advice = std::move(advice),
          .certainty = Certainty::Suspected,
          .evidence = "A recording does not name the build; sampled stacks of the same run would."};
}

std::optional<Finding> from_times(const Graph& method, OpTimes& times) {
  constexpr double kUsualCore = 5;
  const Families families = families_of(method, times);
  const std::optional<double> portable = families.portable.slowness();
  const std::optional<double> optimizable = families.optimizable.slowness();
  const std::optional<double> products = families.products.slowness();
  const auto stands_out = [](std::optional<double> slowness, std::optional<double> peer) {
    return slowness > kSlowestCore &&
           slowness > kOutOfStep * peer.value_or(kSlowestCore / kOutOfStep);
  };
  const auto is_kernel = [](const Op& op) { return op.is_kernel(); };

  if (stands_out(portable, products) || (portable > kSlowestCore && products > kSlowestCore)) {
    const bool is_all = products > kSlowestCore;
    speed_up(method, times, *portable / (is_all ? kUsualCore : products.value_or(kUsualCore)),
             is_kernel);
    if (is_all) speed_up(method, times, *products / kUsualCore, std::mem_fn(&Op::is_xnnpack));
    return suspicion(
        "what looks like a debug build of the runtime",
        fmt::format(
            "Plain kernels take {:.0f} times as long for each element as on a desktop core{}. "
            "That fits a build without optimization, or a microcontroller.",
            *portable,
            products ? fmt::format(", and XNNPACK's matmuls {:.0f} times", *products) : ""),
        kBuildRelease);
  }
  if (stands_out(products, portable ? portable : optimizable)) {
    speed_up(method, times, *products / portable.value_or(kUsualCore),
             std::mem_fn(&Op::is_xnnpack));
    return suspicion(
        "what looks like XNNPACK without vector instructions",
        fmt::format("XNNPACK's matmuls take {:.0f} times as long as on two desktop cores{}. That "
                    "fits scalar kernels, a debug build or an emulator.",
                    *products,
                    portable ? fmt::format(", but CPU kernels only {:.1f} times", *portable) : ""),
        kBuildNative);
  }
  const std::optional<double> peer = std::max(portable, products);
  if (peer && optimizable > kOutOfStep * *peer) {
    speed_up(method, times, *optimizable / *peer,
             [](const Op& op) { return op.is_kernel() && executorch::is_optimized_kernel(op); });
    return suspicion(
        "what looks like portable kernels where optimized ones exist",
        fmt::format("Kernels that have an optimized version run {:.0f} times slower than the "
                    "model's other ops would suggest.",
                    *optimizable / *peer),
        kBuildOptimized);
  }
  return {};
}

std::optional<Finding> from_samples(const Breakdown& samples) {
  struct Meaning {
    Sign sign;
    const char* subject;
    const char* place;
    const char* advice;
  };
  constexpr Meaning kMeanings[] = {
      {Sign::DebugBuild, "a debug build of the runtime",
       "trivial accessors, which an optimizing compiler inlines", kBuildRelease},
      {Sign::ScalarMicrokernels, "XNNPACK without vector instructions",
       "XNNPACK microkernels that use no vector instructions", kBuildNative},
      {Sign::PortableKernels, "portable kernels where optimized ones exist",
       "portable kernels that have optimized twins", kBuildOptimized}};
  std::optional<Finding> finding;
  for (const auto& [sign, subject, place, advice] : kMeanings) {
    const Breakdown::BuildSign* seen = samples.find(sign);
    if (seen == nullptr || seen->share < kMediumShare / 2) continue;
    const char* space = finding ? " " : "";
    if (!finding) finding = {.subject = subject};
    // Accessors are only the part of a debug build's cost that has a name.
    finding->severity =
        std::min(finding->severity,
                 sign == Sign::DebugBuild ? Severity::High : severity_of_share(seen->share));
    finding->message += fmt::format("{}{} of the samples are in {}, such as {}.", space,
                                    format_share(seen->share), place, seen->example);
    finding->advice += fmt::format("{}{}", space, advice);
  }
  return finding;
}

std::optional<Finding> from_recording(const Context& context, OpTimes& times) {
  // Our own runners are release builds, and without a model the ops' sizes are not known.
  const Measurement* measured = context.measured;
  if (measured == nullptr || measured->threads > 0 || context.method.values.empty() ||
      times.basis != Basis::Measured)
    return {};
  return from_times(context.method, times);
}

std::optional<Finding> find_slow_runtime(const Context& context, OpTimes& times) {
  const std::optional<Finding> suspected = from_recording(context, times);
  const std::optional<Finding> seen =
      context.samples != nullptr ? from_samples(*context.samples) : std::nullopt;
  return seen ? seen : suspected;
}

}  // namespace

const Rule kSlowRuntime = {
    {"slow-runtime", "ExecuTorch", "The file is healthy, but the runtime was built to be slow.",
     "A debug build makes CPU kernels up to 200 times slower; the portable library lacks the "
     "vectorised add, mul, mm and layer norm; and XNNPACK built for the wrong processor uses no "
     "vector instructions. Given a recording and its model, the finding compares the time for each "
     "element of those three families with a desktop core and with each other. Their excess is not "
     "counted against the model. Sampled stacks show each of the three directly.",
     "Use a release build for the device's own architecture, with the optimized kernels.", ""},
    find_slow_runtime};

}  // namespace modelwhy::runtime_rules
