// The default repair is measured under each setting of the compute units. Each choice is then tried
// on top of those that have won so far.

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "device/mac.h"
#include "tasks/coreml_fix.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using Trial = CoreMLRepair::Trial;

// A faster call may cost some of the first load, which a device pays once, and little of later
// ones.
bool wins_over(const Trial& trial, const Trial& best) {
  constexpr double kSpareFirstLoadMs = 10000;
  constexpr double kSpareLoadMs = 200;
  if (!trial.problem.empty() || !best.problem.empty()) return trial.problem.empty();
  const auto is_bearable = [](double ms, double other, double spare) {
    return ms <= std::max(2 * other, other + spare);
  };
  const auto loads_about_as_fast = [&](const Trial& a, const Trial& b) {
    return is_bearable(a.first_load_ms, b.first_load_ms, kSpareFirstLoadMs) &&
           is_bearable(a.cached_load_ms, b.cached_load_ms, kSpareLoadMs);
  };
  if (trial.call_ms * kLeastDifference < best.call_ms) return loads_about_as_fast(trial, best);
  return trial.call_ms < best.call_ms * kLeastDifference && !loads_about_as_fast(best, trial);
}

// Of all the functions of the package at `path`. Returns the Mac's name.
std::string measure(ModelOptions options, const std::string& path, Trial& trial) {
  options.path = path;
  const Subjects functions = open_subjects(options);
  const Workload& workload = functions.workload;
  std::string machine;
  for (const Subject& function : functions.methods) {
    const coreml::MacProfile profile = measure_on_mac(
        function.program.value(), {trial.units, function.options.inputs.npz_path, options.run});
    machine = profile.machine;
    const coreml::MacRun& run = profile.runs.at(0);
    if (!run.times.call_ms) {
      const coreml::Problem& problem = run.problems.at(0);
      trial.problem = fmt::format("{} in its {}", problem.timed_out ? "hung" : "failed",
                                  coreml::kStepIds.at(static_cast<size_t>(problem.step)));
      break;
    }
    trial.first_load_ms += run.times.first_load_ms.value_or(0);
    trial.cached_load_ms += run.times.cached_load_ms.value_or(0);
    trial.call_ms +=
        run.times.call_ms->median *
        static_cast<double>(workload.is_known() ? workload.calls_of(profile.function) : 1);
  }
  return machine;
}

// The old file comes last, since a load that hangs may keep the Neural Engine's compiler busy.
Trial original_under(const ModelOptions& options, const std::string& units) {
  Trial original{.units = units};
  measure(options, options.path, original);
  return original;
}

class Tuner {
 public:
  Tuner(const ModelOptions& model_options, FixOptions options)
      : model_options_(model_options), options_(std::move(options)) {
    options_.parts = 1;
  }

  // Returns the passes to keep.
  std::vector<std::string> tune() {
    const std::string& given = model_options_.compute_units;
    // The Neural Engine comes last, as in `profile`.
    try_form({}, given.empty() ? std::vector<std::string>{"cpu", "cpu-gpu", "cpu-ane", "all"}
                               : std::vector{given});
    for (const std::string& pass : coreml::choice_passes()) {
      if (options_.coreml_choices.contains(pass)) continue;
      std::vector<std::string> passes = trials[best_].passes;
      passes.push_back(pass);
      // The choices are all for the Neural Engine.
      const std::string units = trials[best_].units;
      try_form(passes, {!given.empty() || units == "all" ? units : "cpu-ane"});
    }
    if (!trials[best_].problem.empty())
      fail("{}: in every form that was tried, it {}", model_options_.path, trials[best_].problem);
    trials[best_].is_kept = true;
    return trials[best_].passes;
  }

  std::vector<Trial> trials;
  std::string machine;

 private:
  void try_form(const std::vector<std::string>& passes, const std::vector<std::string>& settings) {
    TempDir scratch;
    FixOptions options = options_;
    options.output = scratch.new_path(".mlpackage");
    options.coreml_choices.insert(passes.begin(), passes.end());
    const Repair repair = fix_package(model_options_, options);
    if (!passes.empty() &&
        std::ranges::count(repair.passes, passes.back(), &passes::PassResult::name) == 0)
      return;
    for (const std::string& units : settings) {
      Trial& trial = trials.emplace_back(Trial{passes, units});
      machine = measure(model_options_, options.output, trial);
      if (wins_over(trial, trials[best_])) best_ = trials.size() - 1;
    }
  }

  const ModelOptions& model_options_;
  FixOptions options_;
  size_t best_ = 0;
};

}  // namespace

Repair tune_package(const ModelOptions& model_options, FixOptions options) {
  if (!within(model_options.path, [&] { return is_mac(model_options.run); }))
    fail(
        "{}: tuning a Core ML model needs a Mac, which --on ssh://HOST can reach; here, --allow "
        "asks for a form and --target names a chip",
        model_options.path);
  const Progress progress("Tuning");
  Tuner tuner(model_options, options);
  const std::vector<std::string> kept = tuner.tune();
  options.coreml_choices.insert(kept.begin(), kept.end());
  std::optional<Trial> original;
  if (model_options.run.device && options.time)
    original = original_under(model_options,
                              std::ranges::find(tuner.trials, true, &Trial::is_kept)->units);

  Repair repair = fix_package(model_options, options);
  repair.coreml.value().trials = std::move(tuner.trials);
  repair.coreml.value().machine = tuner.machine;
  repair.coreml.value().original = std::move(original);

  return repair;
}

Repair fix_and_time_package(const ModelOptions& model_options, const FixOptions& options) {
  within(model_options.path, [&] { is_mac(model_options.run); });  // fails if the device is none
  if (options.parts > 1) {
    Repair repair = fix_package(model_options, options);
    repair.notes.emplace_back("The parts were not timed; give each to `modelwhy profile`.");
    return repair;
  }
  TempDir scratch;
  FixOptions draft = options;
  draft.output = scratch.new_path(".mlpackage");
  if (!fix_package(model_options, draft).changed) return fix_package(model_options, options);
  const std::string& units = model_options.compute_units;
  Trial trial{.units = units.empty() ? "all" : units, .is_kept = true};
  const std::string machine = measure(model_options, draft.output, trial);
  const Trial original = original_under(model_options, trial.units);
  if (!trial.problem.empty() && original.problem.empty()) {
    throw CheckFailed(fmt::format(
        "{}: on {}, the repaired package {}, and the old one did not; nothing was written",
        model_options.path, machine, trial.problem));
  }
  Repair repair = fix_package(model_options, options);
  CoreMLRepair& coreml = repair.coreml.value();
  coreml.machine = machine;
  coreml.trials = {trial};
  coreml.original = original;
  return repair;
}

}  // namespace modelwhy
