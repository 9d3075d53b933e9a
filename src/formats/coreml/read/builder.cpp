#include "formats/coreml/read/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/fold.h"
#include "formats/coreml/read/input_shapes.h"
#include "formats/coreml/read/shapes.h"

namespace modelwhy::coreml {
namespace {

Ints free_axes_of(const Input& input) {
  Ints axes;
  for (size_t i = 0; i < input.default_shape.size(); ++i) {
    const auto differs = [&](const Ints& shape) {
      return i < shape.size() && shape[i] != input.default_shape[i];
    };
    if (input.default_shape[i] < 0 || std::ranges::any_of(input.enumerated, differs) ||
        (i < input.ranges.size() && input.ranges[i].low != input.ranges[i].high)) {
      axes.push_back(static_cast<int64_t>(i));
    }
  }
  return axes;
}

}  // namespace

Value declared_value(std::string name, DType dtype, const Ints& shape) {
  Value value{.dtype = dtype, .shape = shape, .name = std::move(name)};
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] >= 0) continue;
    value.sizing.free_axes.push_back(axis);
    value.shape[axis] = 1;
    value.sizing.sized = false;
  }
  require_possible(value.shape);
  return value;
}

std::string missing_weights_remark(const std::string& path) {
  return fmt::format("The weight file {} is missing. Core ML needs it; this report does not.",
                     path);
}

void Builder::remark(const std::string& text) {
  constexpr size_t kMostRemarks = 50;  // one for each op would bury the report
  std::vector<std::string>& remarks = program_.remarks;
  if (remarks.size() > kMostRemarks || std::ranges::count(remarks, text) > 0) return;
  remarks.push_back(remarks.size() < kMostRemarks ? text : "Further remarks are left out.");
}

void Builder::note_specification(int version) {
  program_.specification_version = std::max(program_.specification_version, version);
}

std::string Builder::choose_function(const std::vector<std::string>& names,
                                     const std::string& usual) {
  if (names.empty()) fail("has no functions");
  require_within_limit(names.size(), kLongestList, "functions");
  const auto is_there = [&](const std::string& name) {
    return std::ranges::count(names, name) > 0;
  };
  std::string chosen = options_.function;
  if (chosen.empty()) chosen = is_there(usual) ? usual : is_there("main") ? "main" : names[0];
  if (!is_there(chosen)) fail("has no function '{}'; it has {}", chosen, join(names, ", "));
  if (!program_.is_in_pte) {
    program_.functions = names;
    graph().name = chosen;
  }
  return chosen;
}

Ints Builder::choose_shape(const Input& input, const Stage& stage) {
  if (const auto earlier = features_.find(input.name); earlier != features_.end()) {
    const Value& value = graph()[earlier->second];
    if (value.sizing.sized && accepts(input, value.shape)) return value.shape;
  }
  if (options_.shapes.empty()) return input.default_shape;
  const auto given = options_.shapes.find(input.name);
  if (given == options_.shapes.end()) {
    const std::optional<Ints> shape = following_shape(input, stage.inputs, options_.shapes);
    return shape && accepts(input, *shape) ? *shape : input.default_shape;
  }
  const Ints& shape = given->second;
  if (accepts(input, shape)) return shape;
  const std::string refusal = fmt::format("input '{}' takes {}, not {}", input.name,
                                          input.allowed_shapes(), format_shape(shape));
  // A network's layers store no shapes, so they can be costed at any.
  if (stage.form != Form::Network || shape.size() != input.default_shape.size()) {
    fail("{}", refusal);
  }
  remark(fmt::format("The {}; this report is for a model converted at that shape.", refusal));
  return shape;
}

void Builder::begin_stage(Stage stage) {
  require_at_most(program_.stages.size() + 1, kLongestList, "stages");
  require_within_limit(stage.inputs.size(), kLongestList, "inputs");
  scope_.clear();
  if (program_.is_in_pte) features_.clear();
  stage.first_op = stage.end_op = graph().ops.size();
  for (Input& input : stage.inputs) {
    require_within_limit(input.enumerated.size(), kLongestList, "shapes for one input");
    input.shape = choose_shape(input, stage);
    Value value = declared_value(input.name, input.dtype, input.shape);
    if (value.sizing.sized && input.shape.size() == input.default_shape.size()) {
      value.sizing.free_axes = free_axes_of(input);
    } else if (!value.sizing.sized && stage.form != Form::Opaque) {
      remark(fmt::format("Input '{0}' has no default shape; give one with --shape {0}=...",
                         input.name));
    }
    value.storage = input.is_state ? Storage::State : Storage::Input;
    const ValueId id = input.value = add_value(std::move(value));
    const bool is_new = features_.emplace(input.name, id).second;
    if (is_new && !input.is_state && !program_.is_in_pte) graph().inputs.push_back(id);
  }
  program_.stages.push_back(std::move(stage));
}

void Builder::end_stage(const std::vector<std::string>& outputs) {
  program_.stages.back().end_op = graph().ops.size();
  require_within_limit(outputs.size(), kLongestList, "outputs");
  if (!program_.is_in_pte) graph().outputs.clear();
  for (const std::string& name : outputs) {
    if (!has(name)) continue;  // a classifier's labels come from no layer
    features_[name] = find(name);
    program_.stages.back().outputs.push_back(find(name));
    if (!program_.is_in_pte) graph().outputs.push_back(find(name));
  }
}

ValueId Builder::find(const std::string& name) const {
  const auto found = scope_.find(name);
  if (found == scope_.end()) fail("reads '{}', which nothing defines", name);
  return found->second;
}

ValueId Builder::add_value(Value value) {
  const ValueId id = graph().add(std::move(value));
  if (!graph()[id].name.empty()) scope_[graph()[id].name] = id;
  return id;
}

void Builder::add_op(Op op, std::vector<Value> outputs, Shapes shapes) {
  stop_if_interrupted();
  require_at_most(++op_count_, kMostModelOps, "ops");
  op.kind = kind_of(op.type);
  if (family_of(op.type) == Family::Unknown && program_.stages.back().form != Form::Opaque) {
    remark(
        fmt::format("The op type '{}' is not known; every device is assumed to take it.", op.type));
  }
  op.node = static_cast<int32_t>(graph().ops.size() - program_.stages.back().first_op);
  for (Value& output : outputs) {
    output.marks.expanded = family_of(op.type) == Family::Weight;
    op.outputs.push_back(add_value(std::move(output)));
  }
  if (shapes == Shapes::Inferred) size_outputs(op);
  if (const auto sizes = fold_sizes(Node(graph(), op))) {
    Value& output = graph()[op.outputs[0]];
    // A network has no types, and its sizes must not be rounded to its 16-bit floats.
    if (program_.stages.back().form == Form::Network) output.dtype = DType::F32;
    output.data = encode_elements(output.dtype, *sizes);
  }
  graph().ops.push_back(std::move(op));
}

void Builder::size_outputs(const Op& op) {
  if (std::ranges::all_of(op.outputs, [&](ValueId id) { return graph()[id].sizing.sized; })) return;
  try {
    const auto shapes = if_known([&] { return infer_shapes(Node(graph(), op)); });
    for (size_t i = 0; shapes && i < shapes->size(); ++i) {
      Value& output = graph()[op.outputs[i]];
      if (output.sizing.sized) continue;
      if (!output.sizing.free_axes.empty() && output.rank() != (*shapes)[i].size()) {
        fail("its output is declared with {} axes", output.rank());
      }
      output.shape = (*shapes)[i];
      // A network has no scalars.
      if (output.shape.empty() && program_.stages.back().form == Form::Network) output.shape = {1};
      output.sizing.sized = true;
    }
  } catch (const Error& error) {
    if (std::exchange(has_misfit_, true)) return;
    std::vector<std::string> others;
    for (const Input& input : program_.stages.back().inputs) {
      if (input.is_flexible() && !options_.shapes.empty() && !options_.shapes.contains(input.name))
        others.push_back(input.name);
    }
    remark(fmt::format("Shapes do not fit at #{} {} '{}': {}. What follows from it has no cost.{}",
                       graph().ops.size(), op.type, op.name, error.what(),
                       others.empty() ? "" : " Give --shape for " + join(others, ", ") + " too."));
  }
}

void Builder::finish() const {
  std::vector<std::string> names;
  for (const Stage& stage : program_.stages) {
    for (const Input& input : stage.inputs) names.push_back(input.name);
  }
  for (const auto& [name, shape] : options_.shapes) {
    if (std::ranges::count(names, name) == 0) {
      fail("has no input '{}'; it has {}", name, join(names, ", "));
    }
  }
}

}  // namespace modelwhy::coreml
