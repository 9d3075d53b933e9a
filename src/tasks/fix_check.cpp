#include "tasks/fix_check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "executorch/plan_verifier.h"
#include "passes/match.h"
#include "run/check.h"
#include "run/locate.h"
#include "run/nudged.h"
#include "run/states.h"
#include "run/stretches.h"

namespace modelwhy {
namespace {

// Sums in another order differ in their last bits, and a quantizer turns that into a whole step.
constexpr double kFloatTolerance = 1e-4;
constexpr double kHalfTolerance = 1e-2;
constexpr double kQuantizedTolerance = 3e-2;
constexpr double kNewlyQuantizedTolerance = 1e-1;
// A deep model can magnify rounding past the limit. On seven reference models, the error of
// a repair was 0.9 to 1.6 times the noise that nudged weights show.
constexpr double kTimesTheNoise = 4;
constexpr double kMostTimesTheDefault = 10;

double default_tolerance(const Model& model, const RepairLimits& options) {
  if (options.allow_int8) return kNewlyQuantizedTolerance;
  double tolerance = kFloatTolerance;
  for (const Graph& graph : model.methods) {
    if (passes::quantizes_activations(graph)) return kQuantizedTolerance;
    for (const Op& op : graph.ops) {
      for (const ValueId output : op.outputs) {
        if (graph[output].dtype == DType::F16 || graph[output].dtype == DType::BF16)
          tolerance = kHalfTolerance;
      }
    }
  }
  return tolerance;
}

}  // namespace

class MethodCheck {
 public:
  MethodCheck(RepairCheck& subject, const Model& new_model, size_t index, CheckReport& repair)
      : subject_(subject),
        new_model_(new_model),
        index_(index),
        repair_(repair),
        old_method_(subject.old_model_.methods[index]),
        new_method_(new_model.methods.at(index)),
        is_chosen_(&old_method_ == &subject.old_model_.method(subject.model_options_.method)),
        example_(is_chosen_ && subject.example_ ? *subject.example_ : made_up_inputs(old_method_)) {
  }

  void run() {
    verify_plan();
    const std::vector<std::string> foreign = foreign_ops(old_method_);
    const Trial trial = foreign.empty() ? whole() : stretches(old_method_, new_method_);
    const OutputCheck compared = compare(trial, "");
    repair_.calls += compared.calls;
    report_blind_outputs(compared);
    compare_states();
    if (!foreign.empty()) {
      repair_.is_whole = false;
      repair_.notes.push_back(
          fmt::format("{} was not run whole, because {} cannot be run or repeated here. Those ops "
                      "are kept as they were, and each stretch between them "
                      "was checked on made-up inputs.",
                      old_method_.name, join(foreign, ", ")));
    }
    subject_.timeable_.push_back({old_method_.name, trial.old_program, trial.new_program,
                                  trial.calls[0], subject_.model_options_.run, foreign.empty()});
  }

 private:
  struct Trial {
    Program old_program;
    Program new_program;
    const Graph* old_graph;
    std::vector<Values> calls;
    Values zeros;
  };

  [[noreturn]] void refuse(const std::string& cause) const {
    throw CheckFailed(
        fmt::format("{}: the repair of {} failed its check, so nothing was written: {}",
                    subject_.old_model_.path, old_method_.name, cause),
        old_method_.name, cause);
  }

  void verify_plan() const {
    const Bytes file = Bytes::map_file(new_model_.path);
    try {
      executorch::verify_memory_plan(
          file, index_, std::ranges::count(old_method_.values, Storage::State, &Value::storage));
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  Trial whole() const {
    return {program_of(subject_.old_model_, old_method_), program_of(new_model_, old_method_),
            &old_method_, varied_inputs(old_method_, example_), zero_inputs(old_method_)};
  }

  // Writes the two graphs as programs of their own, without the ops that cannot run here.
  Trial stretches(const Graph& old_graph, const Graph& new_graph) {
    Trial trial{program_of(subject_.old_model_, old_method_), program_of(new_model_, old_method_),
                &old_graph};
    trial.old_program.path = subject_.scratch_.new_path(".pte");
    trial.new_program.path = subject_.scratch_.new_path(".pte");
    const Graph written = write_stretches(subject_.old_model_, old_graph, trial.old_program.path);
    write_stretches(new_model_, new_graph, trial.new_program.path);
    trial.calls = varied_inputs(written, made_up_inputs(written));
    trial.zeros = zero_inputs(written);
    // Made-up inputs have their largest size, which the example's need not fit.
    const auto varies = [&](ValueId input) { return written[input].dynamic; };
    if (written.inputs.size() == example_.size() || std::ranges::none_of(written.inputs, varies))
      std::ranges::copy(example_, trial.calls[0].begin());
    return trial;
  }

  OutputCheck compare(const Trial& trial, std::string_view setting) {
    OutputCheck compared = compare_outputs(trial.old_program, trial.new_program, trial.calls,
                                           trial.zeros, subject_.model_options_.run);
    if (compared.max_error > repair_.tolerance) allow_for_noise(trial, compared.max_error);
    if (compared.max_error > repair_.tolerance) {
      refuse(fmt::format("{}{} (the limit is {:g}; see --tolerance and --skip)", setting,
                         compared.place, repair_.tolerance));
    }
    repair_.max_error = std::max(repair_.max_error.value_or(0), compared.max_error);
    return compared;
  }

  // Raises the default limit if the old file differs from itself by about as much as `error`.
  void allow_for_noise(const Trial& trial, double error) {
    const double usual = default_tolerance(subject_.old_model_, subject_.options_);
    const double most = kMostTimesTheDefault * usual;
    if (subject_.options_.tolerance || usual > kHalfTolerance || error > most) return;
    Program nudged = trial.old_program;
    nudged.path = subject_.scratch_.new_path(".pte");
    write_stretches(subject_.old_model_, with_weights_nudged(*trial.old_graph), nudged.path);
    const double noise = compare_outputs(trial.old_program, nudged, trial.calls, trial.zeros,
                                         subject_.model_options_.run)
                             .max_error;
    if (!std::isfinite(noise) || error > kTimesTheNoise * noise) return;
    repair_.tolerance = std::min(kTimesTheNoise * noise, most);
    repair_.notes.push_back(
        fmt::format("This model magnifies rounding: the old {} itself moves by {:.1e} when its "
                    "small weights change in their last bit. The limit was raised to match.",
                    old_method_.name, noise));
  }

  void report_blind_outputs(const OutputCheck& compared) {
    if (compared.blind.empty()) return;
    if (compared.blind.size() == compared.outputs)
      refuse("the old file gave only NaNs, so nothing could be compared (see --inputs)");
    for (const size_t output : compared.blind)
      repair_.unproved.push_back({old_method_.name, output, "NaNs"});
  }

  void compare_states() {
    const std::optional<Graph> before = with_states_exposed(old_method_);
    const std::optional<Graph> after = with_states_exposed(new_method_);
    if (!before && !after) return;
    if (!before || !after || before->outputs.size() != after->outputs.size())
      refuse("it does not write the same states");
    Trial trial = stretches(*before, *after);
    trial.calls.resize(2);  // a cache can be large, and the second call builds on the first
    compare(trial, "with its states as further outputs, ");
  }

  RepairCheck& subject_;
  const Model& new_model_;
  size_t index_;
  CheckReport& repair_;
  const Graph& old_method_;
  const Graph& new_method_;
  bool is_chosen_;
  Values example_;
};

RepairCheck::RepairCheck(const Model& old_model, const ModelOptions& model_options,
                         const RepairLimits& options)
    : old_model_(old_model), model_options_(model_options), options_(options) {
  const Graph& method = old_model.method(model_options.method);
  const InputOptions& inputs = model_options.inputs;
  if (!inputs.npz_path.empty() || !inputs.shapes.empty())
    example_ = example_inputs(old_model, method, inputs);
}

CheckReport RepairCheck::run(const Model& new_model) {
  return within(old_model_.path, [&] {
    runner_path();  // fails if there is none, before inputs of any size are made
    CheckReport report{.tolerance =
                           options_.tolerance.value_or(default_tolerance(old_model_, options_))};
    timeable_.clear();
    for (size_t i = 0; i < old_model_.methods.size(); ++i)
      MethodCheck(*this, new_model, i, report).run();
    return report;
  });
}

}  // namespace modelwhy
