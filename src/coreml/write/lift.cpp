#include <MIL.pb.h>

#include <algorithm>

#include "base/error.h"
#include "coreml/node.h"
#include "coreml/read/mil_graph.h"
#include "coreml/read/mil_proto.h"
#include "coreml/write/proto.h"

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
             std::ranges::count(declaration.free_axes, axis) > 0;
  }
  value.free_axes = declaration.free_axes;
  value.literal = declaration.literal;
  if (agrees) return;
  value.shape = declaration.shape;
  value.sized = declaration.sized;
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

void add_op(const pb::Operation& source, int32_t index, Builder& builder,
            const WeightStore& weights) {
  Op op{.type = source.type(), .instruction = index};
  if (op.type == "const") {
    const auto found = std::ranges::find_if(source.attributes(),
                                            [](const auto& entry) { return entry.key() == "val"; });
    if (found == source.attributes().end() || source.outputs_size() != 1) fail("has no value");
    Value value = read_constant(found->value(), weights);
    value.name = source.outputs(0).name();
    op.outputs = {builder.add_value(std::move(value))};
    return builder.graph().ops.push_back(std::move(op));
  }
  const Family family = family_of(op.type);
  op.pure = family != Family::Unknown && family != Family::Control && family != Family::State;
  pass_arguments(source, op, builder, weights);
  std::vector<Value> outputs;
  for (const auto& output : source.outputs()) outputs.push_back(declared(output));
  builder.add_op(std::move(op), outputs);
  Graph& graph = builder.graph();
  for (size_t i = 0; i < outputs.size(); ++i)
    keep_declared(graph[graph.ops.back().outputs[i]], outputs[i]);
}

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
  Function function{.inputs = program.stages[0].inputs, .ios_version = signature.ios_version};
  for (const auto& input : source.inputs()) {
    graph.inputs.push_back(builder.find(input.name()));
    keep_declared(graph[graph.inputs.back()], declared(input));
    function.names.insert(input.name());
  }
  for (int32_t i = 0; i < body.operations_size(); ++i) {
    within(fmt::format("function '{}': {}", name, body.operations(i).type()),
           [&] { add_op(body.operations(i), i, builder, weights); });
  }
  for (const std::string& output : body.outputs()) graph.outputs.push_back(builder.find(output));
  collect_names(body, function.names);
  function.first_new = static_cast<ValueId>(graph.values.size());
  function.graph = std::move(graph);
  return function;
}

}  // namespace modelwhy::coreml::proto
