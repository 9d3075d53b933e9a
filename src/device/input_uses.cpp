#include "device/input_uses.h"

#include <algorithm>

namespace modelwhy {
namespace {

constexpr int64_t kNoLimit = INT64_MAX;

// The size of the axis that `index` selects from in `op`.
int64_t table_size(const Graph& graph, const Op& op, ValueId index) {
  const ValueId table = op.input("table");
  if (table == kNoValue || table == index || graph[table].rank() == 0) return kNoLimit;
  const Ints shape = graph[table].logical_shape();
  const auto rank = std::ssize(shape);
  if (const Attr* indices = op.find("indices")) {
    for (int64_t axis = 0; axis < std::min(std::ssize(indices->items), rank); ++axis) {
      const Attr& item = indices->items[axis];
      if (item.type == Attr::Type::Input && op.inputs[item.integer] == index) return shape[axis];
    }
  }
  if (op.input("index") != index) return kNoLimit;
  const Attr* dim = op.find("dim");
  return shape[dim != nullptr ? (dim->integer % rank + rank) % rank : 0];
}

}  // namespace

// Walks back from each table, through the ops that pass integers on.
Ints index_limits(const Graph& graph) {
  Ints limits(graph.values.size(), kNoLimit);
  for (size_t id = graph.ops.size(); id-- > 0;) {
    const Op& op = graph.ops[id];
    int64_t passed = kNoLimit;
    for (const ValueId output : op.outputs) passed = std::min(passed, limits[output]);
    const bool computes = op.kind == Kind::Binary || op.kind == Kind::Reduce ||
                          op.kind == Kind::Fill || op.kind == Kind::Scalar;
    // An offset may be added, so what feeds arithmetic keeps well inside.
    if (computes && passed != kNoLimit) passed = std::max<int64_t>(passed / 8, 1);
    for (const ValueId input : op.inputs) {
      if (is_float(graph[input].dtype) || graph[input].dtype == DType::Bool ||
          op.type == "sym_size")
        continue;
      const int64_t own = table_size(graph, op, input);
      limits[input] = std::min(limits[input], own != kNoLimit ? own : passed);
    }
  }
  Ints result;
  for (const ValueId input : graph.inputs)
    result.push_back(limits[input] == kNoLimit ? 0 : limits[input]);
  return result;
}

// Walks back from each softmax, through sums and the ops that only move elements.
std::vector<bool> additive_masks(const Graph& graph) {
  std::vector<bool> added(graph.values.size());
  std::vector<bool> used_otherwise(graph.values.size());
  for (const ValueId output : graph.outputs) used_otherwise[output] = true;
  for (size_t id = graph.ops.size(); id-- > 0;) {
    const Op& op = graph.ops[id];
    if (op.kind == Kind::Softmax || op.kind == Kind::Compare || op.kind == Kind::Scalar) continue;
    const bool adds = op.type == "add" || op.type == "Add";
    const bool passes_on = op.outputs.size() == 1 && !used_otherwise[op.outputs[0]] &&
                           (adds || op.moves_bytes() || op.kind == Kind::View);
    for (const ValueId input : op.inputs) {
      if (!passes_on) used_otherwise[input] = true;
      if (passes_on && (adds || added[op.outputs[0]])) added[input] = true;
    }
  }
  std::vector<bool> masks;
  masks.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) masks.push_back(added[input] && !used_otherwise[input]);
  return masks;
}

}  // namespace modelwhy
