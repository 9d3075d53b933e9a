#include "tasks/outputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "device/coreml_inputs.h"
#include "device/method_inputs.h"
#include "formats/coreml/evaluate/whole_program.h"
#include "formats/coreml/reader.h"
#include "tasks/profile.h"
#include "tasks/subject.h"
#include "verify/segments.h"

namespace modelwhy {
namespace {

template <typename Call>
Calls results_on(const Calls& samples, Call call) {
  const Progress progress("Running the samples");
  Calls results;
  for (const Values& sample : samples) {
    progress.step(fmt::format("{} of {}", results.size() + 1, samples.size()));
    results.push_back(call(sample));
  }
  return results;
}

RunnableMethod runnable_method(const Subject& subject, size_t most_samples) {
  const Model& model = *subject.pte;
  const Graph& method = model.method(subject.graph->name);
  const InputOptions own = share_among_methods(model, subject.options.inputs).of(method.name);
  return {model, method, sized_samples(model, method, own, most_samples),
          run_options_for(method, subject.options)};
}

ModelOutputs::Method results_of_pte(const Subject& subject) {
  const RunnableMethod method = runnable_method(subject, SIZE_MAX);
  const Model& model = method.model;
  require_weights(model);
  ModelOutputs::Method results{method.graph.name, {}, meanings_of_outputs(method.graph)};
  if (subject.program) {
    const coreml::Program program =
        coreml::read_delegates(model, method.graph, {.with_weights = true});
    results.calls = within(model.path, [&] {
      return results_on(method.samples, [&](const Values& inputs) {
        return coreml::evaluate_calls(method.graph, program, inputs);
      });
    });
    return results;
  }
  results.calls = within(model.path, [&] {
    Runner runner(method.run);
    const Runner::Session session = runner.load(program_of(model, method.graph));
    return results_on(method.samples,
                      [&](const Values& inputs) { return runner.run(session, inputs); });
  });
  return results;
}

ModelOutputs::Method results_of_coreml(const Subject& subject) {
  const std::string& path = subject.program->path;
  const Calls samples = coreml_samples(*subject.program, subject.options.inputs.npz_path);
  const coreml::Program program =
      coreml::read_program(path, {.function = subject.options.method, .with_weights = true});
  const auto evaluate = [&](const Values& inputs) {
    return coreml::evaluate_program(program, inputs);
  };
  return {subject.program->graph.name, within(path, [&] { return results_on(samples, evaluate); }),
          meanings_of_outputs(program.graph)};
}

void add_to(OutputDifference& total, const OutputDifference& more) {
  total.elements += more.elements;
  total.max_error = std::max(total.max_error, more.max_error);
  total.not_finite += more.not_finite;
  total.unequal += more.unequal;
}

bool may_be_tapped(const Subject& subject) {
  return subject.pte && !subject.program && !subject.options.inputs.npz_path.empty() &&
         subject.graph->rewrite_obstacle.empty() && foreign_ops(*subject.graph).empty();
}

void add_partings(const ModelOptions& first, const ModelOptions& second, OutputChange& change) {
  constexpr size_t kMostSamples = 8;
  const Progress progress("Comparing the layers");
  const Subjects ours = open_subjects(first);
  const Subjects theirs = open_subjects(second);
  for (const Subject& a : ours.methods) {
    for (const Subject& b : theirs.methods) {
      if (!may_be_tapped(a) || !may_be_tapped(b) || a.graph->name != b.graph->name) continue;
      double snr = decibels_of(0);
      for (const Accuracy& output : change.accuracy) {
        if (output.method == a.graph->name && output.values.contains(Measure::Snr))
          snr = std::min(
              snr, output.not_finite > 0 ? decibels_of(INFINITY) : output.values.at(Measure::Snr));
      }
      if (snr == decibels_of(0)) continue;
      change.partings.push_back(
          parting_of(runnable_method(a, kMostSamples), runnable_method(b, kMostSamples), snr));
    }
  }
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
    outputs.methods.push_back(subject.pte ? results_of_pte(subject) : results_of_coreml(subject));
  }
  if (outputs.methods.empty()) fail("{}: --inputs serves none of its methods", options.path);
  return outputs;
}

const OutputChange::Output* OutputChange::worst() const {
  if (outputs.empty()) return nullptr;
  return &*std::ranges::max_element(
      outputs, {}, [](const Output& output) { return output.difference.gravity(); });
}

OutputChange change_of_outputs(const ModelOutputs& first, const ModelOutputs& second,
                               const UserMetric& metric) {
  OutputChange change{.is_evaluated = first.is_evaluated || second.is_evaluated,
                      .takes_image = first.takes_image || second.takes_image};
  // "forward" is Core ML's "main".
  const bool ignores_names = first.methods.size() == 1 && second.methods.size() == 1 &&
                             (first.has_one_method || second.has_one_method);
  try {
    for (auto [name, calls, meanings] : first.methods) {
      const auto twin = ignores_names
                            ? second.methods.begin()
                            : std::ranges::find(second.methods, name, &ModelOutputs::Method::name);
      if (twin == second.methods.end()) fail("it has no method '{}' that takes the inputs", name);
      if (twin->calls.size() != calls.size())
        fail("it takes the inputs as {}, and the first as {}",
             count_of(twin->calls.size(), "sample"), calls.size());
      Calls paired(calls.size());
      for (size_t call = 0; call < calls.size(); ++call) {
        for (const Value* partner : partners_of(calls[call], twin->calls[call]))
          paired[call].push_back(*partner);
      }
      for (size_t i = 0; i < calls[0].size(); ++i) {
        OutputChange::Output& output = change.outputs.emplace_back(OutputChange::Output{
            first.has_one_method ? "" : name,
            paired[0][i].name.empty() ? std::to_string(i) : paired[0][i].name});
        for (size_t call = 0; call < calls.size(); ++call)
          add_to(output.difference, difference_between(calls[call][i], paired[call][i]));
      }
      meanings.resize(calls[0].size());
      std::ranges::move(accuracy_of(name, meanings, calls, paired, metric),
                        std::back_inserter(change.accuracy));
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
    OutputChange change = change_of_outputs(expected, outputs_of(second), first.metric);
    if (change.obstacle.empty()) add_partings(first, second, change);
    return change;
  } catch (const Error& error) {
    return {.obstacle = error.what()};
  }
}

}  // namespace modelwhy
