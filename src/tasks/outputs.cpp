#include "tasks/outputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "device/coreml_inputs.h"
#include "formats/coreml/evaluate/whole_program.h"
#include "formats/coreml/reader.h"
#include "tasks/profile.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

Values results_of_pte(const Subject& subject) {
  const Model& model = *subject.pte;
  const Graph& method = model.method(subject.graph->name);
  const Values inputs = example_inputs(model, method, subject.options.inputs);
  require_weights(model);
  if (subject.program) {
    const coreml::Program program = coreml::read_delegates(model, method, {.with_weights = true});
    return within(model.path, [&] { return coreml::evaluate_calls(method, program, inputs); });
  }
  return within(model.path, [&] {
    Runner runner(run_options_for(method, subject.options));
    return runner.run(runner.load(program_of(model, method)), inputs);
  });
}

Values results_of_coreml(const Subject& subject) {
  const std::string& path = subject.program->path;
  const Values inputs = coreml_arrays(*subject.program, subject.options.inputs.npz_path);
  const coreml::Program program =
      coreml::read_program(path, {.function = subject.options.method, .with_weights = true});
  return within(path, [&] { return coreml::evaluate_program(program, inputs); });
}

// Which of `second` goes with each of `first`: by name, else by order, else by shape.
std::vector<const Value*> partners_of(const Values& first, const Values& second) {
  if (first.size() != second.size())
    fail("it has {}, and the first {}", count_of(second.size(), "output"), first.size());
  using Goes = std::function<bool(size_t, size_t)>;
  const Goes by_name = [&](size_t a, size_t b) {
    return !first[a].name.empty() && first[a].name == second[b].name;
  };
  const Goes by_shape = [](size_t, size_t) { return true; };
  for (const Goes& goes : {by_name, Goes(std::equal_to<>()), by_shape}) {
    std::vector<const Value*> partners;
    std::vector<bool> is_taken(second.size());
    for (size_t a = 0; a < first.size() && partners.size() == a; ++a) {
      for (size_t b = 0; b < second.size(); ++b) {
        if (!goes(a, b) || !have_like_shapes(first[a], second[b]) || is_taken[b]) continue;
        partners.push_back(&second[b]);
        is_taken[b] = true;
      }
      if (partners.size() != a + 1) partners.clear();
    }
    if (partners.size() == first.size()) return partners;
  }
  const auto [a, b] = std::ranges::mismatch(first, second, have_like_shapes);
  fail("its output {} is {}, and the first's {}", a - first.begin(), b->describe(), a->describe());
}

}  // namespace

ModelOutputs outputs_of(const ModelOptions& options) {
  const Progress progress("Computing the outputs of " + options.path);
  const Subjects subjects = open_subjects(options);
  ModelOutputs outputs{.has_one_method = subjects.methods.size() == 1};
  for (const Subject& subject : subjects.methods) {
    if (!subject.pte && !subject.program)
      fail("{}: is a recording, which holds no outputs", options.path);
    if (subject.options.inputs.npz_path.empty()) continue;
    if (!subject.pte) {
      outputs.takes_image |=
          std::ranges::any_of(coreml::fed_inputs(*subject.program), &coreml::Input::is_image);
    }
    outputs.is_evaluated |= subject.program.has_value();
    outputs.methods.push_back({subject.pte ? subject.graph->name : subject.program->graph.name,
                               subject.pte ? results_of_pte(subject) : results_of_coreml(subject)});
  }
  if (outputs.methods.empty()) fail("{}: --inputs serves none of its methods", options.path);
  return outputs;
}

const OutputChange::Output* OutputChange::worst() const {
  if (outputs.empty()) return nullptr;
  return &*std::ranges::max_element(
      outputs, {}, [](const Output& output) { return output.difference.gravity(); });
}

OutputChange change_of_outputs(const ModelOutputs& first, const ModelOutputs& second) {
  OutputChange change{.is_evaluated = first.is_evaluated || second.is_evaluated,
                      .takes_image = first.takes_image || second.takes_image};
  // "forward" is Core ML's "main".
  const bool ignores_names = first.methods.size() == 1 && second.methods.size() == 1 &&
                             (first.has_one_method || second.has_one_method);
  try {
    for (const auto& [name, values] : first.methods) {
      const auto twin = ignores_names
                            ? second.methods.begin()
                            : std::ranges::find(second.methods, name, &ModelOutputs::Method::name);
      if (twin == second.methods.end()) fail("it has no method '{}' that takes the inputs", name);
      const std::vector<const Value*> partners = partners_of(values, twin->values);
      for (size_t i = 0; i < values.size(); ++i) {
        change.outputs.push_back({first.has_one_method ? "" : name,
                                  partners[i]->name.empty() ? std::to_string(i) : partners[i]->name,
                                  difference_between(values[i], *partners[i])});
      }
    }
    if (change.outputs.empty()) fail("it has no outputs");
  } catch (const Error& error) {
    return {.obstacle = error.what()};
  }
  return change;
}

OutputChange change_of_outputs(const ModelOptions& first, const ModelOptions& second) {
  try {
    const ModelOutputs expected = outputs_of(first);
    return change_of_outputs(expected, outputs_of(second));
  } catch (const Error& error) {
    return {.obstacle = error.what()};
  }
}

}  // namespace modelwhy
