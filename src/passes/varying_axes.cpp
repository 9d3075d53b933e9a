#include "passes/varying_axes.h"

#include <algorithm>

#include "executorch/xnn_nodes.h"

namespace modelwhy::passes {
namespace {

using Mask = VaryingAxes::Mask;
constexpr Mask kAll = ~Mask{0};

Mask bit(size_t axis) { return axis < 32 ? Mask{1} << axis : 0; }

// A reshape's sizes are literals, symbols, or a mark for the one that is inferred.
Mask unstated_sizes(const Attr& sizes) {
  Mask mask = 0;
  for (size_t axis = 0; axis < sizes.items.size(); ++axis) {
    if (sizes.items[axis].type != Attr::Type::Int || sizes.items[axis].integer <= 0)
      mask |= bit(axis);
  }
  return mask;
}

}  // namespace

VaryingAxes::VaryingAxes(const Graph& graph) : graph_(graph) {
  for (const Op& op : graph.ops) add(op);
}

void VaryingAxes::add(const Op& op) {
  if (op.inputs.empty() || op.outputs.empty() || !graph_[op.outputs[0]].dynamic) return;
  const auto reordered = [&](ValueId value) { return !graph_[value].dim_order.empty(); };
  if (op.is_kernel() && (reordered(op.outputs[0]) || std::ranges::any_of(op.inputs, reordered)))
    return;
  fixed_.resize(graph_.values.size());
  fixed_[op.outputs[0]] = ~derive(op);
}

Mask VaryingAxes::of(ValueId value) const {
  const Value& tensor = graph_[value];
  Mask mask = 0;
  for (size_t axis = 0; tensor.dynamic && axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1) mask |= bit(axis);
  }
  return value < std::ssize(fixed_) ? mask & ~fixed_[value] : mask;
}

Mask VaryingAxes::broadcast(const Op& op) const {
  const size_t rank = graph_[op.outputs[0]].rank();
  Mask mask = kAll;
  for (const ValueId input : op.inputs) {
    const Ints& shape = graph_[input].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1 && (of(input) & bit(axis)) == 0) mask &= ~bit(axis + rank - shape.size());
    }
  }
  return mask;
}

Mask VaryingAxes::derive(const Op& op) const {
  const size_t rank = graph_[op.outputs[0]].rank();
  const Mask same = graph_[op.inputs[0]].rank() == rank ? of(op.inputs[0]) : kAll;
  switch (op.kind) {
    case Kind::Unary:
    case Kind::Cast:
    case Kind::Copy:
    case Kind::Softmax:
      return same;
    case Kind::Binary:
    case Kind::Compare:
    case Kind::Where:
      return broadcast(op);
    case Kind::Norm:
      return same & ~bit(op.type == "native_layer_norm" ? rank - 1 : 1);
    case Kind::Linear:
      return (op.is_xnnpack() ? same : kAll) & ~bit(rank - 1);
    case Kind::Convolution:
      return same & ~bit(op.is_xnnpack() ? rank - 1 : 1);
    case Kind::Gather:
      return op.type == "embedding" ? ~bit(rank - 1) : kAll;
    case Kind::View:
      return op.attrs.empty() ? same : unstated_sizes(op.attr("size"));
    default:
      break;
  }
  if (!op.is_xnnpack()) return kAll;
  if (op.kind == Kind::Reshape) return unstated_sizes(op.attr("new_shape"));
  Mask mask = 0;
  if (op.kind == Kind::Transpose) {
    const Ints order = op.ints("perm");
    for (size_t axis = 0; axis < order.size(); ++axis)
      mask |= (same & bit(order[axis])) != 0 ? bit(axis) : 0;
    return mask;
  }
  if (op.kind == Kind::MatMul) {
    if (graph_[op.inputs[1]].rank() != rank) return kAll;
    const Mask other = of(op.inputs[1]);
    const Mask columns =
        other &
        bit(rank - ((executorch::flags_of(op) & executorch::kTransposedWeightFlag) != 0 ? 2 : 1));
    return (same & ~bit(rank - 1)) | (other & (bit(rank - 2) - 1)) |
           (columns != 0 ? bit(rank - 1) : 0);
  }
  for (const ValueId input : op.inputs) mask |= of(input);
  return mask | same;
}

}  // namespace modelwhy::passes
