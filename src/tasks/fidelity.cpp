#include "tasks/fidelity.h"

#include <algorithm>

#include "base/error.h"
#include "tasks/outputs.h"

namespace modelwhy {

std::vector<AccuracyResult> hold_to_reference(const budget::Fidelity& fidelity,
                                              ModelOptions model) {
  if (!model.may_run) fail("it needs a run, so leave out --no-run");
  model.more_paths.clear();
  model.inputs = {.method_files = fidelity.inputs, .names = model.inputs.names};
  if (auto general = model.inputs.method_files.extract(""))
    model.inputs.npz_path = general.mapped();
  ModelOptions reference = model;
  std::tie(reference.path, reference.data_paths) = std::tie(fidelity.reference, fidelity.data);
  const ModelOutputs expected = outputs_of(reference);
  const OutputChange change = change_of_outputs(expected, outputs_of(model));
  if (!change.obstacle.empty()) fail("{}: {}", model.path, change.obstacle);

  std::vector<AccuracyResult> results;
  for (const auto& [measure, bound] : fidelity.limits) {
    std::map<std::string, AccuracyResult> worst;  // by method
    const auto goodness = [measure = measure](const AccuracyResult& one) {
      return one.value ? std::optional(doc_of(measure).is_minimum ? *one.value : -*one.value)
                       : std::nullopt;
    };
    for (const Accuracy& output : change.accuracy) {
      if (!output.values.contains(measure) && output.not_finite == 0) continue;
      AccuracyResult result{measure, bound, output.method, output.output};
      if (output.not_finite == 0) result.value = output.values.at(measure);
      result.passed = result.value && is_within(measure, *result.value, bound);
      AccuracyResult& known = worst.try_emplace(output.method, result).first->second;
      if (goodness(result) < goodness(known)) known = result;
    }
    if (worst.empty()) fail("{} applies to no output of {}", budget::key_of(measure), model.path);
    for (const auto& [method, result] : worst) results.push_back(result);
  }
  return results;
}

}  // namespace modelwhy
