#include "tasks/fix_check.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "passes/match.h"
#include "run/check.h"
#include "run/stretches.h"

namespace modelwhy {
namespace {

// Sums in another order differ in their last bits, and a quantizer turns that into a whole step.
constexpr double kFloatTolerance = 1e-4;
constexpr double kHalfTolerance = 1e-2;
constexpr double kQuantizedTolerance = 3e-2;
constexpr double kNewlyQuantizedTolerance = 1e-1;

double default_tolerance(const Model& model, const FixOptions& options) {
  if (options.passes.allow_int8) return kNewlyQuantizedTolerance;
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

void check_method(const CheckSubject& subject, size_t index, Repair& repair) {
  const Graph& old_method = subject.old_model.methods[index];
  const bool is_chosen = &old_method == &subject.old_model.method(subject.model_options.method);
  Program old_program = program_of(subject.old_model, old_method);
  Program new_program = program_of(subject.new_model, old_method);
  std::vector<Values> calls =
      varied_inputs(old_method, is_chosen ? subject.example : example_inputs(old_method, {}));

  TempDir scratch;
  if (const std::vector<std::string> foreign = foreign_ops(old_method); !foreign.empty()) {
    old_program.path = scratch.new_path(".pte");
    new_program.path = scratch.new_path(".pte");
    const Graph stretches = write_stretches(subject.old_model, old_method, old_program.path);
    write_stretches(subject.new_model, subject.new_model.methods[index], new_program.path);
    const Values example = calls[0];
    calls = varied_inputs(stretches, example_inputs(stretches, {}));
    if (std::ranges::none_of(stretches.inputs,
                             [&](ValueId input) { return stretches[input].dynamic; })) {
      std::ranges::copy(example, calls[0].begin());
    }
    repair.checked_whole = false;
    repair.notes.push_back(
        fmt::format("{} was not run whole, because {} cannot be run or repeated here. Those ops "
                    "are kept as they were, and each stretch between them "
                    "was checked on made-up inputs.",
                    old_method.name, join(foreign, ", ")));
  }

  const OutputCheck compared =
      compare_outputs(old_program, new_program, calls, subject.model_options.run);
  if (compared.max_error > repair.tolerance) {
    throw CheckFailed(
        fmt::format("{}: the repair of {} failed its check, so nothing was written: {} (the limit "
                    "is {:g}; see --tolerance and --skip)",
                    subject.old_model.path, old_method.name, compared.place, repair.tolerance));
  }
  repair.max_error = std::max(repair.max_error.value_or(0), compared.max_error);
  repair.checked_calls += compared.calls;
  if (is_chosen && subject.options.time)
    repair.race = race(old_program, new_program, calls[0], subject.model_options.run);
}

}  // namespace

void check_repair(const CheckSubject& subject, Repair& repair) {
  repair.tolerance =
      subject.options.tolerance.value_or(default_tolerance(subject.old_model, subject.options));
  for (size_t i = 0; i < subject.old_model.methods.size(); ++i) check_method(subject, i, repair);
}

}  // namespace modelwhy
