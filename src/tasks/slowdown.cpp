#include "tasks/slowdown.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tasks/compare.h"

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

void hold_to_ratio(bool is_recorded, Slowdown& slowdown) {
  const double max_ratio = slowdown.max_ratio;
  if (!slowdown.interval) {
    constexpr double kRounding = 1e-9;
    slowdown.passed = slowdown.ratio <= max_ratio + kRounding;
    slowdown.notes.emplace_back("The slowdown is an estimate; nothing was timed.");
    return;
  }
  const Ratio& interval = *slowdown.interval;
  slowdown.passed = interval.high <= std::max(max_ratio, kLeastDifference);
  slowdown.undecided =
      !slowdown.passed && !(slowdown.significant == true && interval.low > max_ratio);
  if (slowdown.undecided) {
    slowdown.notes.emplace_back(
        is_recorded ? "The limit lies within the noise. Record more calls, on a quieter device."
                    : "The limit lies within the noise. Check again on a quieter machine.");
  }
  if (is_recorded) {
    slowdown.notes.emplace_back(
        "The two were timed apart, so a change of device, temperature or load counts as theirs.");
  }
}

// Beside the real methods, the time of one that only sets a flag is all noise.
bool adds_next_to_nothing(const Slowdown& slowdown) {
  constexpr double kNegligibleMs = 0.01;
  return slowdown.interval && slowdown.call_ms &&
         slowdown.call_ms->at(0) * (slowdown.interval->high - 1) < kNegligibleMs;
}

// Stalls in the baseline's recording can hide a slowdown.
bool passes_only_by_stalls(const Comparison& comparison, double max_ratio) {
  const OpTable& old = comparison.before.ops;
  const OpTable& now = comparison.after.ops;
  return is_stalled(old.stall_ms, old.total_ms) &&
         now.total_ms - now.stall_ms >
             std::max(max_ratio, kLeastDifference) * (old.total_ms - old.stall_ms);
}

struct Terms {
  double max_ratio = 1;
  bool was_to_run = false;
  bool is_recorded = false;
  bool is_alone = false;  // the only method
  bool is_doubtful = false;
};

Slowdown slowdown_of(const Comparison& comparison, const Terms& terms) {
  if (!comparison.ratio)
    fail("{}", comparison.notes.empty() ? "the two models' times cannot be compared"
                                        : join(comparison.notes, " "));
  const std::string& name = comparison.after.overview.method;
  Slowdown result{static_cast<const TimeChange&>(comparison), name, terms.max_ratio};
  if (comparison.before.overview.signature != comparison.after.overview.signature)
    result.notes.push_back(
        fmt::format("The baseline has other inputs: {}.", comparison.before.overview.signature));
  const auto leave_undecided = [&](std::string note) {
    result.passed = false;
    result.undecided = true;
    result.notes.push_back(std::move(note));
    return result;
  };
  if (comparison.has_few_calls) {
    if (terms.is_alone)
      fail("record at least five later calls of each, to tell a change from noise");
    return leave_undecided(
        fmt::format("Record at least five later calls of {} on each side.", name));
  }
  if (!result.interval) {
    require_sound_estimate(comparison, terms.was_to_run);
  } else if (terms.is_recorded) {
    result.interval->high = std::min(result.interval->high, highest_median_ratio(comparison));
  }
  if (!terms.is_alone && adds_next_to_nothing(result)) {
    if (result.ratio > terms.max_ratio)
      result.notes.emplace_back("A change of under 0.01 ms passes.");
    return result;
  }
  if (terms.is_doubtful && result.interval)
    return leave_undecided("The device did not keep its speed. Check again when it is cool.");
  hold_to_ratio(terms.is_recorded, result);

  if (result.passed && terms.is_recorded && passes_only_by_stalls(comparison, terms.max_ratio))
    return leave_undecided("The device was busy while the baseline was recorded. Record it again.");
  return result;
}

void note_unshared(const FileComparison& files, Slowdowns& result) {
  result.notes = files.notes;
  if (!files.only_after.empty())
    result.notes.push_back(
        fmt::format("Not in the baseline, and so not compared: {}.", join(files.only_after, ", ")));
  if (!files.only_before.empty())
    result.notes.push_back(fmt::format("Only in the baseline: {}.", join(files.only_before, ", ")));
}

}  // namespace

const Slowdown* Slowdowns::of(const std::string& method) const {
  const auto found = std::ranges::find(methods, method, &Slowdown::method);
  return found == methods.end() ? nullptr : &*found;
}

bool Slowdowns::is_undecided() const {
  return std::ranges::any_of(methods, &Slowdown::undecided) || (total && total->undecided);
}

Slowdowns slowdowns_against(const budget::Baseline& baseline,
                            const std::map<std::string, budget::MethodBudget>& methods,
                            ModelOptions model) {
  const bool is_recorded = !baseline.evidence.empty();
  // Like is compared with like: two recordings, or else the two models alone.
  if (!is_recorded) {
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
  const FileComparison files = compare(old, model);
  const bool is_alone = files.methods.size() == 1;
  const bool is_doubtful = !is_recorded && model.run.has_doubtful_times();

  Slowdowns result;
  note_unshared(files, result);
  std::vector<CalledChange> parts;
  for (const Comparison& comparison : files.methods) {
    if (!is_alone && comparison.is_idle()) continue;
    const std::string& name = comparison.after.overview.method;
    const auto own = methods.contains(name) ? methods.at(name).max_slowdown : std::nullopt;
    const Terms terms{1 + own.value_or(baseline.max_slowdown), model.may_run, is_recorded, is_alone,
                      is_doubtful};
    const auto judged = [&] { return slowdown_of(comparison, terms); };
    const Slowdown& slowdown =
        result.methods.emplace_back(is_alone ? judged() : within(name, judged));
    if (files.calls_of(comparison) > 0)
      parts.push_back({static_cast<const TimeChange&>(slowdown), files.calls_of(comparison)});
  }
  if (is_alone || is_doubtful || !files.workload.is_known()) return result;
  if (!files.no_total.empty()) {
    result.notes.push_back(fmt::format("The calls have no total: {}.", files.no_total));
    return result;
  }
  if (const TimeChange total = total_change(parts); total.ratio)
    hold_to_ratio(is_recorded,
                  result.total.emplace(Slowdown{total, "", 1 + baseline.max_slowdown}));
  return result;
}

}  // namespace modelwhy
