#include "verify/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "cost/executorch_time.h"
#include "ir/elements.h"
#include "verify/padding.h"
#include "verify/reference.h"

namespace modelwhy {
namespace {

// Sums in another order differ in their last bits, and a quantizer turns that into a whole step.
constexpr double kFloatTolerance = 1e-4;
constexpr double kHalfTolerance = 1e-2;
constexpr double kQuantizedTolerance = 3e-2;

// The terms of a sum of equal values all round one way, which no perturbation shows. For the 50,000
// pixels of an image, that comes to this much.
constexpr double kLeastEdgeTolerance = 1e-3;
// Two sound files are each about as far from the truth as the noise says, by chance.
constexpr double kTimesTheNoise = 4;
// On an ordinary call, no noise excuses errors this large in more than a few elements: the check
// would then prove nothing.
constexpr double kGrossError = 0.1;
constexpr int64_t kFewJumps = 2;
constexpr int64_t kElementsForAJump = 100;
constexpr double kNoLimitAtAll = INFINITY;

struct Limit {
  double most = 0;
  bool yields_to_noise = true;
};

// An output that is past its limit.
struct Doubt {
  size_t output = 0;
  double error = 0;
  Limit limit;
};

// The largest noise of the old file, if the noise explains the errors past the limit. Chance
// decides which element rounds worst, so the two are compared in order of size, and a quarter may
// show no noise. Only those elements count, so that a noisy part excuses no other.
std::optional<double> explaining_noise(const Reference::Record& record, const Doubt& doubt,
                                       const Value& actual) {
  if (doubt.output >= record.noise.size() || record.noise[doubt.output].empty()) return {};
  std::vector<double> errors;
  std::vector<double> noise;
  for (int64_t i = 0, count = actual.elements(); i < count; ++i) {
    const double error =
        record.measures[doubt.output].at(i, element_at(actual.dtype, actual.data, i));
    if (error <= doubt.limit.most) continue;
    errors.push_back(error);
    noise.push_back(record.noise[doubt.output][i]);
  }
  if (errors.empty()) return {};
  std::ranges::sort(errors, std::greater());
  std::ranges::sort(noise, std::greater());
  const auto jumps =
      static_cast<size_t>(std::max(kFewJumps, actual.elements() / kElementsForAJump));
  const bool is_gross = errors.size() > jumps && errors[jumps] > kGrossError;
  if (is_gross && record.call.role != TrialCall::Role::Edge) return {};
  for (size_t rank = 0; rank < errors.size(); ++rank) {
    if (errors[rank] > doubt.limit.most + kTimesTheNoise * noise[rank * 3 / 4]) return {};
  }
  return noise[0];
}

class Judge {
 public:
  Judge(Reference& reference, const std::vector<Values>& results, const Tolerances& limits)
      : reference_(reference), results_(results), limits_(limits) {}

  Verdict verdict() {
    for (size_t call = 0; call < results_.size() && verdict_.fault.empty(); ++call) {
      compare(call);
      reference_.rest();
    }
    while (verdict_.fault.empty() && !doubts_.empty()) settle_first();
    return verdict_;
  }

 private:
  const Reference::Record& record(size_t call) const { return reference_.records()[call]; }
  bool is_edge(size_t call) const { return record(call).call.role == TrialCall::Role::Edge; }

  Limit limit_of(size_t call, size_t output) const {
    const Coarseness& old = reference_.coarseness()[output];
    if (limits_.is_lossy) return {kNoLimitAtAll};
    const double most = limits_.tolerance.value_or(old.is_quantized ? kQuantizedTolerance
                                                   : old.is_half    ? kHalfTolerance
                                                                    : kFloatTolerance);
    // Edges are full of ties.
    if (is_edge(call)) return {old.is_chosen ? kNoLimitAtAll : std::max(most, kLeastEdgeTolerance)};
    // The limits of quantized floats are made for their noise already.
    const bool is_wide = old.is_quantized && is_float(record(call).outputs[output].dtype);
    return {most, !limits_.tolerance && !is_wide};
  }

  void compare(size_t call) {
    const Values& expected = record(call).outputs;
    if (results_[call].size() != expected.size()) {
      verdict_.fault = "it has another number of outputs";
      return;
    }
    for (size_t output = 0; output < expected.size() && verdict_.fault.empty(); ++output) {
      const Value& actual = results_[call][output];
      const Doubt doubt{output, record(call).measures[output].largest(actual),
                        limit_of(call, output)};
      if (!is_comparable(expected[output], actual)) {
        verdict_.fault =
            fmt::format("output {} of {} is {}, not {}", output, name_of_call(reference_, call),
                        actual.describe(), expected[output].describe());
      } else if (doubt.error <= doubt.limit.most) {
        accept(call, doubt.error, doubt.limit.most);
      } else if (doubt.limit.yields_to_noise) {
        doubts_[call].push_back(doubt);
      } else {
        refuse(call, doubt);
      }
    }
  }

  void accept(size_t call, double error, double limit) {
    if (is_edge(call) || !std::isfinite(limit)) return;
    verdict_.max_error = std::max(verdict_.max_error, error);
    verdict_.tolerance = std::max(verdict_.tolerance, limit);
  }

  void refuse(size_t call, const Doubt& doubt) {
    verdict_.fault = fmt::format(
        "output {} of {} differs by {:.2g} of its size (the limit is {:g}; see --tolerance and "
        "--skip)",
        doubt.output, name_of_call(reference_, call), doubt.error, doubt.limit.most);
  }

  bool is_explained(size_t call, const Doubt& doubt) {
    const std::optional<double> noise =
        explaining_noise(record(call), doubt, results_[call][doubt.output]);
    if (!noise) return false;
    accept(call, doubt.error, doubt.limit.most + kTimesTheNoise * *noise);
    if (!is_edge(call)) verdict_.noise = std::max(verdict_.noise, *noise);
    return true;
  }

  // The result in double precision, if the evaluator can judge this output. It sees the file
  // through our reader, as the repair does. So the old graph, as we write it, must agree with the
  // old file.
  std::optional<std::vector<double>> exact_of(size_t call, const Doubt& doubt) {
    const size_t output = doubt.output;
    const Value& old = record(call).outputs[output];
    if (!has_numbers(old) || !is_float(old.dtype)) return {};
    const Values& exact = reference_.exact(call);
    if (exact.empty() || exact[output].shape != old.shape) return {};
    const Values& rewritten = reference_.rewritten(call);
    if (output >= rewritten.size() ||
        record(call).measures[output].largest(rewritten[output]) > doubt.limit.most)
      return {};
    return elements_of(exact[output]);
  }

  // Whether the elements past the limit are about as close to the exact result as the old file's.
  // Nothing if the evaluator cannot say, or the old file is too far from it to tell whose fault
  // that is.
  std::optional<bool> is_as_close(size_t call, const Doubt& doubt) {
    const auto exact = exact_of(call, doubt);
    if (!exact) return {};
    const ErrorMeasure& measure = record(call).measures[doubt.output];
    const Value& old = record(call).outputs[doubt.output];
    const Value& actual = results_[call][doubt.output];
    double before = 0;
    double after = 0;
    for (int64_t i = 0; i < std::ssize(*exact); ++i) {
      const double now = element_at(actual.dtype, actual.data, i);
      if (measure.at(i, now) <= doubt.limit.most) continue;
      if (!std::isfinite((*exact)[i])) return {};
      before = std::max(before, measure.between((*exact)[i], element_at(old.dtype, old.data, i)));
      after = std::max(after, measure.between((*exact)[i], now));
    }
    if (before > kGrossError && after > doubt.limit.most) return {};
    if (after > doubt.limit.most + kTimesTheNoise * before) return false;
    accept(call, doubt.error, doubt.error);
    if (!is_edge(call)) verdict_.old_error = std::max(verdict_.old_error, before);
    return true;
  }

  // The evaluator is the judge of a call that is no edge. At an edge the old file may be exact by
  // luck, as in a sum of equal values.
  void ask_evaluator(size_t call, std::vector<Doubt>& doubts) {
    std::erase_if(doubts, [&](const Doubt& doubt) {
      const std::optional<bool> is_close = is_as_close(call, doubt);
      if (is_close == false && !is_edge(call)) refuse(call, doubt);
      return is_close == true;
    });
  }

  // Learns more of the old file until the first call in doubt is explained, or cannot be.
  void settle_first() {
    const size_t call = doubts_.begin()->first;
    std::vector<Doubt>& doubts = doubts_.begin()->second;
    const bool is_last_round = record(call).rounds == kPerturbationRounds;
    if (!is_edge(call) || is_last_round) ask_evaluator(call, doubts);
    if (!verdict_.fault.empty()) return;
    std::erase_if(doubts, [&](const Doubt& doubt) { return is_explained(call, doubt); });
    if (doubts.empty() ||
        (is_edge(call) && record(call).rounds > 0 && reference_.overflows(call))) {
      doubts_.erase(call);
    } else if (is_last_round) {
      refuse(call, doubts[0]);
    } else {
      reference_.add_noise(calls_to_probe_with(call));
    }
  }

  // One round settles most doubts, and a fault needs all rounds on only one call.
  std::vector<size_t> calls_to_probe_with(size_t first) const {
    constexpr double kQuickMs = 20;  // less than it takes to write and load a variant
    const size_t rounds = record(first).rounds;
    if (rounds > 0 && predicted_times(reference_.graph()).total_ms() > kQuickMs) return {first};
    std::vector<size_t> calls;
    for (const auto& [call, doubts] : doubts_) {
      if (record(call).rounds == rounds) calls.push_back(call);
    }
    return calls;
  }

  Reference& reference_;
  const std::vector<Values>& results_;
  Tolerances limits_;

  std::map<size_t, std::vector<Doubt>> doubts_;  // by call
  Verdict verdict_;
};

}  // namespace

Verdict judge(Reference& reference, const std::vector<Values>& results, const Tolerances& limits) {
  if (!limits.allow_padding) return Judge(reference, results, limits).verdict();
  std::vector<Values> restored;
  for (const Values& result : results) {
    const Reference::Record& record = reference.records()[restored.size()];
    restored.push_back(with_padding_restored(record.call.inputs, record.outputs, result));
  }
  return Judge(reference, restored, limits).verdict();
}

// A file does not say which axes are dynamic, so its owner may see that these were never meant.
std::string name_of_call(const Reference& reference, size_t call) {
  const TrialCall& made = reference.records()[call].call;
  std::vector<std::string> traits;
  if (!made.kind.empty()) traits.push_back(made.kind);
  if (!std::ranges::equal(made.inputs, reference.records()[0].call.inputs, {}, &Value::shape,
                          &Value::shape)) {
    for (const Value& input : made.inputs)
      traits.push_back(describe(input.dtype, input.logical_shape()));
  }
  return traits.empty() ? fmt::format("call {}", call)
                        : fmt::format("call {} ({})", call, join(traits, ", "));
}

}  // namespace modelwhy
