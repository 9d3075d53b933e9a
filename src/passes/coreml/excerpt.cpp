#include "passes/coreml/excerpt.h"

#include <algorithm>

#include "formats/coreml/evaluate/evaluate.h"
#include "passes/coreml/editor.h"
#include "passes/coreml/split.h"

namespace modelwhy::coreml {

bool is_step(const Op& op) { return op.type != "const" && family_of(op.type) != Family::Weight; }

Function excerpt_of(Function whole, const std::vector<size_t>& places) {
  Graph& graph = whole.graph;
  const std::vector<Op> old_ops = std::exchange(graph.ops, {});
  const auto can_cross = [&](ValueId id) {
    return carrier_of(graph[id], whole.ios_version).has_value();
  };
  const auto carrier_for = [&](ValueId id) {
    const DType type = carrier_of(graph[id], whole.ios_version).value();
    return type == graph[id].dtype ? id
                                   : whole.add(like(graph[id], type), graph[id].name + "_carried");
  };
  std::set<ValueId> read;
  std::vector<bool> is_kept(old_ops.size());
  for (size_t i = old_ops.size(); i-- > 0;) {
    const Op& op = old_ops[i];
    is_kept[i] =
        std::ranges::binary_search(places, i) || std::ranges::any_of(op.outputs, [&](ValueId id) {
          return read.contains(id) && !(is_step(op) && can_cross(id));
        });
    if (is_kept[i]) read.insert(op.inputs.begin(), op.inputs.end());
  }
  std::erase_if(graph.inputs, [&](ValueId id) { return !read.contains(id); });
  graph.outputs.clear();
  for (size_t i = 0; i < old_ops.size(); ++i) {
    if (is_kept[i]) graph.ops.push_back(old_ops[i]);
    for (const ValueId id : old_ops[i].outputs) {
      if (is_kept[i] == read.contains(id) || !can_cross(id)) continue;
      const ValueId carrier = carrier_for(id);
      (is_kept[i] ? graph.outputs : graph.inputs).push_back(carrier);
      if (carrier != id)
        whole.add_cast(is_kept[i] ? id : carrier, is_kept[i] ? carrier : id, graph.ops);
    }
  }
  return whole;
}

void make_up_weights(Function& function) {
  Graph& graph = function.graph;
  const std::set<ValueId> dead_before = unused_values(graph);
  std::vector<Op> ops;
  std::map<ValueId, ValueId> twins;
  for (Op& op : graph.ops) {
    const bool expands = family_of(op.type) == Family::Weight;
    for (ValueId& id : op.inputs) {
      const Value old = graph[id];
      const bool is_structure = id == op.input("mask") || id == op.input("data_mask") ||
                                id == op.input("indices_mask") || id == op.input("shape");
      if (!old.is_constant() || !old.is_tensor() || old.elements() < 2 || is_structure ||
          !(expands || is_float(old.dtype)) || op.find(kCaptured))
        continue;
      if (!twins.contains(id)) {
        // Positive, as a variance or a scale must be.
        const Value twin =
            random_tensor(constant_of(old.dtype, old.shape, {}), is_float(old.dtype) ? 0.01 : 0,
                          is_float(old.dtype) ? 0.1 : 1, id);
        twins[id] = old.name.empty() ? graph.add(twin)
                                     : function.add_constant(twin, old.name + "_random", ops);
      }
      id = twins.at(id);
    }
    ops.push_back(std::move(op));
  }
  graph.ops = std::move(ops);
  remove_unused(graph, dead_before);
}

}  // namespace modelwhy::coreml
