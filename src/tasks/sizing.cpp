#include "tasks/sizing.h"

#include <algorithm>

#include "analysis/shapes.h"
#include "base/error.h"
#include "device/coreml_inputs.h"
#include "device/method_inputs.h"
#include "formats/coreml/reader.h"

namespace modelwhy {
namespace {

bool states_size(const InputOptions& inputs) {
  return inputs.has_arrays() || !inputs.shapes.empty();
}

// A saved profile knows its size. One from before sizes were saved has a roofline only if it was
// measured at the largest.
InputSize::Source take_saved_size(const Graph& method, Subject& subject, Values& inputs) {
  using enum InputSize::Source;
  const Profile& saved = subject.saved.value();
  const bool is_stated = states_size(subject.options.inputs);
  const std::optional<InputSize>& size = saved.overview.size;
  if (!size || size->source == Unknown)
    return is_stated ? Given : saved.roofline ? Largest : Unknown;
  for (const InputSize::Input& one : size->inputs) {
    // The profile of another model is refused when its ops are compared.
    if (one.position >= inputs.size()) continue;
    const Value& declared = method[method.inputs[one.position]];
    if (!std::ranges::equal(one.shape, declared.logical_shape(), [](int64_t length, int64_t bound) {
          return length >= 0 && length <= bound;
        }))
      continue;
    Value& input = inputs[one.position];
    if (is_stated && input.logical_shape() != one.shape) {
      fail("{}: was measured with input {} at {}, not at {}", saved.measurement.recorded_in,
           one.name, coreml::format_shape(one.shape), coreml::format_shape(input.logical_shape()));
    }
    input.shape = permuted(one.shape, declared.dim_order);
  }
  return size->source;
}

// Each Core ML model of the method gets the shapes that reach it, as far as those are known.
coreml::Program delegates_at_size(const Graph& method, const Subject& subject) {
  coreml::Program usual = coreml::read_delegates(*subject.pte, method, {});
  const InputOptions& given = subject.options.inputs;
  if (!states_size(given)) return usual;
  const std::map<std::string, ValueId> arguments = coreml_arguments(method, usual);
  std::map<std::string, Ints> shapes;
  for (const auto& [name, value] : arguments) {
    const Value& sized = (*subject.graph)[value];
    if (method[value].dynamic && !sized.dynamic) shapes[name] = sized.logical_shape();
    if (given.shapes.contains(name)) shapes[name] = given.shapes.at(name);
  }
  return coreml::read_delegates(*subject.pte, method, {.shapes = shapes});
}

}  // namespace

void size_method(const Graph& method, Subject& subject) {
  using enum InputSize::Source;
  const Model& model = *subject.pte;
  const InputOptions& options = subject.options.inputs;
  Values inputs = sized_inputs(model, method, options);
  InputSize size{states_size(options) ? Given : subject.recording ? Unknown : Largest};
  if (subject.saved) size.source = take_saved_size(method, subject, inputs);
  const bool is_flexible = std::ranges::any_of(inputs, &Value::dynamic);

  subject.graph = {subject.pte, &method};
  if (is_flexible ? size.source != Unknown : size.source == Given) {
    if (std::ranges::any_of(method.values, &Value::dynamic)) {
      analysis::SizedMethod sized = analysis::at_size(method, inputs);
      size.ops_at_bounds = sized.ops_at_bounds;
      subject.graph = std::make_shared<const Graph>(std::move(sized.graph));
    }
  }
  if (coreml::calls_coreml(method)) {
    subject.program = delegates_at_size(method, subject);
    if (size.source == Largest) return size_function(subject);
    size.ops_at_bounds = 0;  // Core ML's reader knows what its calls give
  }
  if (!is_flexible) return;
  const std::vector<std::string> names = names_of_inputs(model, method, options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].dynamic) continue;
    size.inputs.push_back({names[i].empty() ? std::to_string(i) : names[i],
                           size.source == Unknown ? Ints() : inputs[i].logical_shape(),
                           method[method.inputs[i]].logical_shape(), i});
  }
  subject.size = std::move(size);
}

void size_function(Subject& subject) {
  const coreml::Program& program = subject.program.value();
  if (program.stages.empty()) return;
  InputSize size{states_size(subject.options.inputs) ? InputSize::Source::Given
                                                     : InputSize::Source::Default};
  for (const coreml::Input& input : program.stages[0].inputs) {
    if (!input.is_flexible()) continue;
    Ints bounds = largest_shape(input);
    for (size_t axis = 0; input.ranges.size() == bounds.size() && axis < bounds.size(); ++axis) {
      if (input.ranges[axis].high < 0) bounds[axis] = -1;
    }
    size.inputs.push_back({input.name, input.shape, bounds, input.position});
  }
  std::ranges::stable_sort(size.inputs, {}, &InputSize::Input::position);
  if (!size.inputs.empty()) subject.size = std::move(size);
}

// coremltools makes a range's lower bound its default, unless it is told otherwise. A batch of 1 is
// real, and so is a picture's least size.
void assume_real_lengths(Subject& subject) {
  constexpr int64_t kLeastRealLength = 8;
  constexpr int64_t kUsualLength = 128;
  const coreml::Program& program = subject.program.value();
  if (program.stages.size() != 1 || !subject.records.empty() || states_size(subject.options.inputs))
    return;
  std::map<std::string, Ints> shapes;
  for (const coreml::Input& input : program.stages[0].inputs) {
    Ints shape = input.shape;
    for (size_t axis = 1; input.ranges.size() == shape.size() && axis < shape.size(); ++axis) {
      const auto [low, high] = input.ranges[axis];
      if (shape[axis] == low && low < kLeastRealLength &&
          (high < 0 || high >= 2 * kLeastRealLength))
        shape[axis] = high < 0 ? kUsualLength : std::min(high, kUsualLength);
    }
    if (shape != input.shape) shapes[input.name] = shape;
  }
  if (shapes.empty()) return;
  try {
    subject.program = coreml::read_program(program.path, {subject.options.method, shapes});
  } catch (const Error&) {  // its ops take no such length
    return;
  }
  size_function(subject);
  subject.size.value().source = InputSize::Source::Assumed;
}

Ints largest_shape(const coreml::Input& input) {
  Ints shape = input.shape;
  for (const Ints& choice : input.enumerated) {
    if (element_count(choice) > element_count(shape)) shape = choice;
  }
  if (input.ranges.size() != shape.size()) return shape;
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(shape[i], input.ranges[i].high);
  return shape;
}

}  // namespace modelwhy
