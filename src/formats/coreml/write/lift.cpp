#include <MIL.pb.h>

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/fields.h"
#include "formats/coreml/read/mil_graph.h"
#include "formats/coreml/read/mil_proto.h"
#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml::proto {
namespace {

Value declared(const pb::NamedValueType& named) {
  return mil::value_of(named.name(), mil::type_of(named.type()));
}

// What was inferred at the chosen input shapes stands only where the file leaves sizes open.
void keep_declared(Value& value, const Value& declaration) {
  bool agrees = value.rank() == declaration.rank();
  for (int64_t axis = 0; agrees && axis < std::ssize(value.shape); ++axis) {
    agrees = value.shape[axis] == declaration.shape[axis] ||
             std::ranges::count(declaration.sizing.free_axes, axis) > 0;
  }
  value.sizing.free_axes = declaration.sizing.free_axes;
  value.literal = declaration.literal;
  if (agrees) return;
  value.shape = declaration.shape;
  value.sizing.sized = declaration.sizing.sized;
  value.data = {};
}

void pass_arguments(const pb::Operation& source, Op& op, Builder& builder,
                    const WeightStore& weights) {
  for (const auto& input : source.inputs()) {
    std::vector<ValueId> values;
    for (const auto& binding : input.value().arguments()) {
      values.push_back(binding.has_value()
                           ? builder.add_value(read_constant(binding.value(), weights))
                           : builder.find(binding.name()));
    }
    pass(op, input.key(), values);
  }
  // Before iOS 18, a compressed weight's parts are attributes.
  for (const auto& attribute : source.attributes()) {
    if (family_of(op.type) == Family::Weight && attribute.key() != "name")
      pass(op, attribute.key(), {builder.add_value(read_constant(attribute.value(), weights))});
  }
  if (source.blocks().empty()) return;
  std::set<std::string> names;
  for (const pb::Block& block : source.blocks()) collect_names(block, names);
  std::vector<ValueId> captured;
  for (const std::string& name : names) {
    if (builder.has(name)) captured.push_back(builder.find(name));
  }
  pass(op, std::string(kCaptured), captured);
}

// Whether an op has a field, attribute or argument whose meaning is not known.
bool has_unknown_parts(const pb::Operation& op) {
  // Of the ops that a repair takes away or spells anew.
  static const std::map<std::string, std::set<std::string>> arguments = {
      {"cast", {"x", "dtype"}},
      {"concat", {"values", "axis", "interleave"}},
      {"conv", {"x", "weight", "bias", "strides", "pad_type", "pad", "dilations", "groups"}},
      {"conv_transpose",
       {"x", "weight", "bias", "strides", "pad_type", "pad", "dilations", "groups",
        "output_shape"}},
      {"cumsum", {"x", "axis", "exclusive", "reverse"}},
      {"dequantize", {"input", "scale", "zero_point", "axis"}},
      {"fill", {"shape", "value"}},
      {"gather", {"x", "indices", "axis", "batch_dims", "validate_indices"}},
      {"identity", {"x"}},
      {"linear", {"x", "weight", "bias"}},
      {"lstm",
       {"x", "initial_h", "initial_c", "weight_ih", "weight_hh", "bias", "peephole",
        "weight_ih_back", "weight_hh_back", "bias_back", "peephole_back", "direction",
        "output_sequence", "recurrent_activation", "cell_activation", "activation", "clip"}},
      {"matmul", {"x", "y", "transpose_x", "transpose_y"}},
      {"max_pool", {"x", "kernel_sizes", "strides", "pad_type", "pad", "ceil_mode"}},
      {"quantize", {"input", "scale", "zero_point", "axis", "output_dtype"}},
      {"reshape", {"x", "shape"}},
      {"scaled_dot_product_attention", {"query", "key", "value", "attn_mask"}},
      {"sin", {"x"}},
      {"softmax", {"x", "axis"}},
      {"split", {"x", "num_splits", "split_sizes", "axis"}},
      {"tile", {"x", "reps"}},
      {"transpose", {"x", "perm"}}};
  const auto known = arguments.find(op.type());
  const auto is_new_argument = [&](const auto& input) {
    return known != arguments.end() && !known->second.contains(input.key());
  };
  const auto is_new_attribute = [&](const auto& attribute) {
    return attribute.key() != "name" && attribute.key() != "val" &&
           family_of(op.type()) != Family::Weight;
  };
  return std::ranges::any_of(op.inputs(), is_new_argument) ||
         std::ranges::any_of(op.attributes(), is_new_attribute) || has_unknown_fields(op);
}

class Lifter {
 public:
  Lifter(Builder& builder, const WeightStore& weights) : builder_(builder), weights_(weights) {}

  void add(const pb::Operation& source, int32_t index) {
    Op op{.type = source.type(), .instruction = index};
    bool is_foreign = has_unknown_parts(source);
    const Family family = family_of(op.type);
    if (op.type == "const") {
      op.pure = !is_foreign;
      add_constant(source, std::move(op));
    } else {
      pass_arguments(source, op, builder_, weights_);
      is_foreign |=
          std::ranges::any_of(op.inputs, [&](ValueId id) { return foreign_weights_.contains(id); });
      // Under a type that no repair or kernel knows. The file keeps its own.
      if (is_foreign && family != Family::State) op.type = "newer " + op.type;
      op.pure = !is_foreign && !source.outputs().empty() && family != Family::Unknown &&
                family != Family::Control && family != Family::State;
      add_op(source, std::move(op));
    }
    const Op& added = builder_.graph().ops.back();
    if (is_foreign && (family == Family::Weight || added.type == "const"))
      foreign_weights_.insert(added.outputs.begin(), added.outputs.end());
    if (family == Family::Weight) count_expansions(added);
  }

 private:
  void add_constant(const pb::Operation& source, Op op) {
    const auto found = std::ranges::find_if(source.attributes(),
                                            [](const auto& entry) { return entry.key() == "val"; });
    if (found == source.attributes().end() || source.outputs_size() != 1) fail("has no value");
    Value value = read_constant(found->value(), weights_);
    value.name = source.outputs(0).name();
    op.outputs = {builder_.add_value(std::move(value))};
    builder_.graph().ops.push_back(std::move(op));
  }

  void add_op(const pb::Operation& source, Op op) {
    std::vector<Value> outputs;
    for (const auto& output : source.outputs()) outputs.push_back(declared(output));
    builder_.add_op(std::move(op), outputs);
    Graph& graph = builder_.graph();
    for (size_t i = 0; i < outputs.size(); ++i)
      keep_declared(graph[graph.ops.back().outputs[i]], outputs[i]);
  }

  // Repairs follow a chain of these by recursion.
  void count_expansions(const Op& op) {
    int depth = 1;
    for (const ValueId id : op.inputs) depth = std::max(depth, expansions_[id] + 1);
    require_shallow(depth, "compressed weights");
    for (const ValueId id : op.outputs) expansions_[id] = depth;
  }

  Builder& builder_;
  const WeightStore& weights_;
  std::set<ValueId> foreign_weights_;
  std::map<ValueId, int> expansions_;
};

}  // namespace

Function lift(const std::string& name, pb::Function& source, const std::vector<Input>& described,
              const std::map<std::string, Ints>& shapes, const WeightStore& weights) {
  const mil::Function signature = mil::from_proto(name, source);
  const pb::Block& body = body_of(source);
  Program program{.graph = {.name = name}};
  Builder builder(program, {.shapes = shapes});
  builder.begin_stage({.inputs = mil::inputs_of(signature, described)});
  builder.finish();
  Graph& graph = program.graph;
  graph.inputs.clear();
  Function function;
  function.inputs = program.stages[0].inputs;
  function.ios_version = signature.ios_version;
  for (const auto& input : source.inputs()) {
    graph.inputs.push_back(builder.find(input.name()));
    keep_declared(graph[graph.inputs.back()], declared(input));
    function.names.insert(input.name());
  }
  Lifter lifter(builder, weights);
  for (int32_t i = 0; i < body.operations_size(); ++i) {
    within(fmt::format("function '{}': {}", name, body.operations(i).type()),
           [&] { lifter.add(body.operations(i), i); });
  }
  for (const std::string& output : body.outputs()) graph.outputs.push_back(builder.find(output));
  collect_names(body, function.names);
  if (signature.ios_version == 0)
    graph.rewrite_obstacle =
        fmt::format("its op set '{}' is newer than modelwhy knows", source.opset());
  if (source.block_specializations_size() > 1)
    graph.rewrite_obstacle = "it has a body for each of several op sets";
  function.first_new = static_cast<ValueId>(graph.values.size());
  function.graph = std::move(graph);
  return function;
}

}  // namespace modelwhy::coreml::proto
