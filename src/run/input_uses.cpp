#include "run/input_uses.h"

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

// A size that a weight fixes is not tried: XNNPACK would read past the tensor, not refuse it.
std::set<int64_t> varying_bounds(const Graph& graph) {
  std::set<int64_t> fixed;
  std::set<int64_t> asked;
  for (const Op& op : graph.ops) {
    if (op.inputs.empty() || graph[op.inputs[0]].rank() == 0) continue;
    const Value& input = graph[op.inputs[0]];
    if (op.is_xnnpack() && (op.kind == Kind::Linear || op.kind == Kind::Convolution))
      fixed.insert(input.shape.back());
    // A kernel would refuse it, but not from a branch that the call does not take.
    const ValueId rows = op.is_kernel() && op.kind == Kind::Linear ? op.input("input") : kNoValue;
    if (rows != kNoValue && graph[rows].rank() > 0) fixed.insert(graph[rows].shape.back());
    if (op.type != "sym_size") continue;
    const auto axis = static_cast<size_t>(op.attr("dim").integer);
    if (axis < input.rank()) asked.insert(input.logical_shape()[axis]);
  }
  std::set<int64_t> bounds;
  for (const ValueId input : graph.inputs) {
    for (const int64_t size : graph[input].shape) {
      if (graph[input].dynamic && size > 1 && (asked.contains(size) || !fixed.contains(size)))
        bounds.insert(size);
    }
  }
  return bounds;
}

}  // namespace modelwhy
