#include "formats/coreml/read/mil_graph.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/newer.h"
#include "formats/coreml/read/weight_files.h"

namespace modelwhy::coreml::mil {
namespace {

// The value under `key` in a list of pairs, or an empty one.
const Attr& entry(const Attr& pairs, std::string_view key) {
  static const Attr missing;
  for (const Attr& pair : pairs.items) {
    if (pair.items.size() == 2 && pair.items[0].text == key) return pair.items[1];
  }
  return missing;
}

Ints sizes_in(const Attr& list) {
  Ints sizes;
  for (const Attr& item : list.items) sizes.push_back(std::llround(item.real));
  return sizes;
}

// A compiled function lists ("DefaultShapes", ...) and ("RangeDims", ...) or
// ("EnumeratedShapes", {{HASH, {{INPUT, SHAPE}}}}).
void read_flexibility(const Attr& information, Input& input) {
  const Attr& usual = entry(entry(information, "DefaultShapes"), input.name);
  if (!usual.items.empty()) input.default_shape = sizes_in(usual);
  input.ranges.clear();
  input.enumerated.clear();
  for (const Attr& bounds : entry(entry(information, "RangeDims"), input.name).items) {
    const Ints range = sizes_in(bounds);
    if (range.size() == 2) input.ranges.push_back({range[0], range[1]});
  }
  for (const Attr& choice : entry(information, "EnumeratedShapes").items) {
    if (choice.items.size() != 2) continue;
    require_at_most(input.enumerated.size(), kLongestList, "shapes for one input");
    const Ints shape = sizes_in(entry(choice.items[1], input.name));
    if (!shape.empty() && std::ranges::count(input.enumerated, shape) == 0) {
      input.enumerated.push_back(shape);
    }
  }
}

// The op that expands a weight in blocks also spells one scale for a tensor, or for each channel.
bool has_block_scales(const Node& node) {
  if (node.type() != "constexpr_blockwise_shift_scale" &&
      node.type() != "constexpr_sparse_blockwise_shift_scale")
    return false;
  const Ints scales = if_known([&] { return node.shape("scale"); }).value_or(Ints());
  return std::ranges::count_if(scales, [](int64_t size) { return size > 1; }) > 1;
}

class Lowering {
 public:
  Lowering(Builder& builder, WeightFiles weights)
      : builder_(builder), weights_(std::move(weights)) {}

  void add_block(const Block& block, int depth) {
    for (const Operation& operation : block.operations) add(operation, depth);
  }

  void add(const Operation& operation, int depth) {
    try {
      add_operation(operation, depth);
    } catch (const Error& error) {
      const std::string name = operation.outputs.empty() ? "" : operation.outputs[0].name;
      const std::string line = operation.line > 0 ? fmt::format("line {}: ", operation.line) : "";
      fail("{}{} '{}': {}", line, operation.type, name, error.what());
    }
  }

 private:
  ValueId add_constant(const std::string& name, const Literal& literal) {
    Value value = value_of(name, literal.type);
    value.storage = Storage::Constant;
    value.data = literal.data;
    value.marks.is_inline = !literal.blob_path;
    if (!value.is_tensor()) value.literal = literal.tree;
    if (!value.marks.is_inline) {
      weights_.check(literal, value.bytes());
      if (builder_.wants_weights()) value.data = weights_.contents(literal);
      value.key = fmt::format("{}@{}", *literal.blob_path, literal.blob_offset);
    }
    const ValueId id = builder_.add_value(std::move(value));
    if (literal.blob_path) blobs_[id] = literal;
    return id;
  }

  // Sizes, the parameters of quantization and masks may be stored with the weights.
  void load_arguments(const Op& op) {
    const Family family = family_of(op.type);
    const bool may_take_mask =
        !is_contraction(family) && family != Family::Norm && family != Family::Weight;
    for (const ValueId id : op.inputs) {
      Value& value = builder_.graph()[id];
      if (!blobs_.contains(id) || !value.data.empty()) continue;
      const bool is_needed = value.dtype == DType::I32 || family == Family::Quantize;
      if (is_needed && value.elements() <= kMostKeptElements) {
        value.data = weights_.contents(blobs_[id]);
      } else if (may_take_mask && is_float(value.dtype)) {
        value.data = weights_.contents_if_at_hand(blobs_[id]);
      }
    }
  }

  void add_operation(const Operation& operation, int depth) {
    if (operation.type == "const") {
      const auto value = operation.attributes.find("val");
      if (value == operation.attributes.end() || operation.outputs.empty()) fail("has no value");
      add_constant(operation.outputs[0].name, value->second);
      return;
    }
    if (is_plumbing(operation.type)) {
      const auto input = operation.arguments.find("input");
      if (input == operation.arguments.end() || input->second.empty() || operation.outputs.empty())
        fail("has no input");
      return builder_.add_name(operation.outputs[0].name, builder_.find(input->second[0].name));
    }
    Op op{.type = operation.type, .depth = depth};
    for (const auto& [name, bindings] : operation.arguments) {
      std::vector<ValueId> values;
      for (const Binding& binding : bindings) {
        values.push_back(binding.name.empty() ? add_constant("", binding.literal)
                                              : builder_.find(binding.name));
      }
      pass(op, name, values);
    }
    // Before iOS 18, a compressed weight's parts are attributes.
    for (const auto& [name, literal] : operation.attributes) {
      if (family_of(op.type) == Family::Weight && literal.type.form == Type::Form::Tensor) {
        pass(op, name, {add_constant("", literal)});
      }
    }
    load_arguments(op);
    std::vector<Value> outputs;
    for (const auto& [name, type] : operation.outputs) outputs.push_back(value_of(name, type));
    if (!outputs.empty()) {
      op.name = without_buffer_suffix(outputs[0].name);
      outputs[0].marks.has_block_scales = has_block_scales(Node(builder_.graph(), op));
    } else if (op.input("input") != kNoValue) {
      op.name = builder_.graph()[op.input("input")].name;  // write_state
    }
    builder_.add_op(std::move(op), std::move(outputs));
    if (!operation.blocks.empty()) add_inner_blocks(operation, depth + 1);
  }

  // The ops of a loop or branch follow it, once each.
  void add_inner_blocks(const Operation& operation, int depth) {
    Graph& graph = builder_.graph();
    const Op parent = graph.ops.back();
    const auto take_shape = [](Value& value, const Value& source) {
      if (value.sizing.sized || !source.sizing.sized || value.rank() != source.rank()) return;
      value.shape = source.shape;
      value.sizing.sized = true;
    };
    for (const Block& block : operation.blocks) {
      for (size_t i = 0; i < block.inputs.size(); ++i) {
        Value value = value_of(block.inputs[i].name, block.inputs[i].type);
        value.storage = Storage::Input;
        if (i < parent.inputs.size()) take_shape(value, graph[parent.inputs[i]]);
        builder_.add_value(std::move(value));
      }
      add_block(block, depth);
      if (block.outputs.size() != parent.outputs.size()) continue;
      for (size_t i = 0; i < block.outputs.size(); ++i) {
        take_shape(graph[parent.outputs[i]], graph[builder_.find(block.outputs[i])]);
      }
    }
  }

  Builder& builder_;
  WeightFiles weights_;
  std::map<ValueId, Literal> blobs_;
};

}  // namespace

Value value_of(const std::string& name, const Type& type) {
  Value value = declared_value(name, type.dtype, type.shape);
  if (type.form == Type::Form::Text || type.form == Type::Form::Other) {
    value = {.literal = Attr{}, .name = name};
  }
  return value;
}

std::vector<Input> inputs_of(const Function& function, const std::vector<Input>& described) {
  const auto information = function.attributes.find("FlexibleShapeInformation");
  require_within_limit(function.body.inputs.size(), kLongestList, "inputs");
  std::vector<Input> inputs;
  for (const auto& [name, type] : function.body.inputs) {
    const auto found = std::ranges::find(described, name, &Input::name);
    Input input = found == described.end() ? Input{.name = name} : *found;
    input.dtype = type.dtype;
    input.is_state = type.form == Type::Form::State;
    const bool is_fixed = std::ranges::count(type.shape, -1) == 0;
    if (is_fixed || input.default_shape.size() != type.shape.size()) {
      input.default_shape = type.shape;
    }
    if (information != function.attributes.end()) read_flexibility(information->second.tree, input);
    inputs.push_back(std::move(input));
  }
  // The compiler sorts a function's inputs; sorting them here makes both forms read alike.
  std::ranges::sort(inputs, {}, &Input::name);
  return inputs;
}

void add_function(Builder& builder, const Function& function, Stage stage, const Folder& folder) {
  stage.form = Form::Program;
  stage.ios_version = function.ios_version;
  if (function.ios_version > kNewestIos)
    builder.remark(newer_opset_remark(fmt::format("ios{}", function.ios_version)));
  stage.inputs = inputs_of(function, stage.inputs);
  builder.begin_stage(std::move(stage));
  const bool is_planner_dump = function.attributes.contains("Launch_bnns_ms");
  Lowering lowering(builder, WeightFiles(builder, folder, !is_planner_dump));
  lowering.add_block(function.body, 0);
  if (function.stream_body) function.stream_body([&](const Operation& op) { lowering.add(op, 0); });
  for (const std::string& output : function.body.outputs) {
    if (!builder.has(output))
      fail("'{}' returns '{}', which nothing defines", function.name, output);
  }
  builder.end_stage(function.body.outputs);
}

}  // namespace modelwhy::coreml::mil
