#include "ir/graph.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/ops/nodes.h"

namespace modelwhy {

std::string Graph::signature() const {
  std::vector<std::string> types;
  for (const ValueId input : inputs) types.push_back(values.at(input).describe());
  return fmt::format("{}({})", name, join(types, ", "));
}

const Graph& Model::method(const std::string& name) const {
  const auto found = std::ranges::find(methods, name.empty() ? "forward" : name, &Graph::name);
  if (found != methods.end()) return *found;
  if (methods.empty()) fail("{}: has no methods", path);
  if (name.empty()) {
    return *std::ranges::max_element(methods, {}, [](const Graph& g) { return g.ops.size(); });
  }
  std::vector<std::string> names;
  for (const Graph& graph : methods) names.push_back(graph.name);
  fail("{}: has no method '{}'; it has {}", path, name, join(names, ", "));
}

void verify(const Graph& graph) {
  std::vector<bool> assigned;
  assigned.reserve(graph.values.size());
  for (const Value& value : graph.values) assigned.push_back(value.storage != Storage::Computed);
  for (const Op& op : graph.ops) {
    if (op.def->xnn != Xnn::None) executorch::verify_operands(op);
    for (const ValueId input : op.inputs) {
      if (!assigned.at(input)) fail("{} reads value {} before it is written", op.name, input);
    }
    for (const ValueId output : op.outputs) {
      if (assigned.at(output)) fail("{} writes value {} a second time", op.name, output);
      assigned[output] = true;
    }
    // The bounds of two dynamic shapes need not agree.
    if (op.kind == Kind::View && !graph[op.outputs.at(0)].dynamic &&
        !graph[op.inputs.at(0)].dynamic &&
        graph[op.inputs[0]].bytes() != graph[op.outputs[0]].bytes()) {
      fail("{} is viewed as {}", graph[op.inputs[0]].describe(), graph[op.outputs[0]].describe());
    }
  }
  for (const ValueId output : graph.outputs) {
    if (!assigned.at(output)) fail("output value {} is never written", output);
  }
}

}  // namespace modelwhy
