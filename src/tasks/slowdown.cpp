#include "tasks/slowdown.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tasks/compare.h"
#include "tasks/gauges.h"

namespace modelwhy {
namespace {

// An estimate never stands in unasked for a timing that could not be made.
void require_sound_estimate(const Comparison& comparison, bool was_to_run) {
  if (was_to_run && !comparison.after.ops.planning)
    fail("{} Give both sides' recordings, or --no-run for an estimate",
         join(comparison.notes, " "));
  for (const Explanation* side : {&comparison.before, &comparison.after}) {
    if (const auto backend = uncosted_backend(side->ops))
      fail("the time in {} cannot be predicted; give both sides' recordings", *backend);
  }
}

// The upper end of a 99% interval for the ratio of two recordings' medians. Without it, calls that
// vary by more than the limit could never pass, however many were recorded.
double highest_median_ratio(const Comparison& comparison) {
  // For normal times: 2.58 standard errors, each 1.25 sigma, where the middle 80% spans 2.56 sigma.
  constexpr double kErrorsPerSpread = 1.26;
  double variance = 0;
  for (const Explanation* side : {&comparison.before, &comparison.after}) {
    const std::optional<Measurement>& measured = side->measurement;
    if (!measured || measured->calls == 0 || measured->call_ms.low <= 0) return INFINITY;
    variance += std::pow(std::log(measured->call_ms.high / measured->call_ms.low), 2) /
                static_cast<double>(measured->calls);
  }
  return comparison.ratio.value_or(1) * std::exp(kErrorsPerSpread * std::sqrt(variance));
}

}  // namespace

Slowdown slowdown_against(const budget::Baseline& baseline, ModelOptions model) {
  // Like is compared with like: two recordings, or else the two models alone.
  if (baseline.evidence.empty()) {
    model.more_paths.clear();
  } else if (model.more_paths.empty()) {
    fail("the baseline has evidence, so give the model's too");
  } else {
    model.may_run = false;
  }
  ModelOptions old = model;
  old.path = baseline.model;
  old.data_paths = baseline.data;
  old.more_paths = baseline.evidence;
  require_model(old.path);
  const Comparison comparison = compare(old, model);
  if (!comparison.ratio)
    fail("{}", comparison.notes.empty() ? "the two models' times are not on one scale"
                                        : join(comparison.notes, " "));

  Slowdown result{.baseline = baseline.model,
                  .max_ratio = 1 + baseline.max_slowdown,
                  .ratio = *comparison.ratio,
                  .basis = comparison.basis,
                  .interval = comparison.interval,
                  .call_ms = comparison.call_ms};
  if (comparison.before.overview.signature != comparison.after.overview.signature)
    result.notes.push_back(
        fmt::format("The baseline has other inputs: {}.", comparison.before.overview.signature));
  if (!result.interval) {
    require_sound_estimate(comparison, model.may_run);
    constexpr double kRounding = 1e-9;
    result.passed = result.ratio <= result.max_ratio + kRounding;
    result.notes.emplace_back("The slowdown is an estimate; nothing was timed.");
    return result;
  }
  if (!comparison.significant)
    fail("record at least five later calls of each, to tell a change from noise");
  Ratio& interval = *result.interval;
  if (!baseline.evidence.empty())
    interval.high = std::min(interval.high, highest_median_ratio(comparison));
  result.passed = interval.high <= std::max(result.max_ratio, kLeastDifference);
  result.undecided =
      !result.passed && !(*comparison.significant && interval.low > result.max_ratio);
  if (result.undecided) {
    result.notes.emplace_back(
        baseline.evidence.empty()
            ? "The limit lies within the noise. Check again on a quieter machine."
            : "The limit lies within the noise. Record more calls, on a quieter device.");
  }
  if (!baseline.evidence.empty()) {
    result.notes.emplace_back(
        "The two were timed apart, so a change of device, temperature or load counts as theirs.");
  }
  return result;
}

}  // namespace modelwhy
