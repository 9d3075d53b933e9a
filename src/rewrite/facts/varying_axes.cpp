#include "rewrite/facts/varying_axes.h"

#include <algorithm>
#include <set>

#include "ir/ops/views.h"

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

VaryingAxes::VaryingAxes(const Graph& graph) : graph_(graph), fixed_(graph.values.size()) {
  if (std::ranges::none_of(graph.values, &Value::dynamic)) return;
  for (size_t id = graph.ops.size(); id-- > 0;) pin_input(graph.ops[id]);
  for (const Op& op : graph.ops) add(op);
}

// A weight fixes the channels of what it is applied to.
void VaryingAxes::pin_input(const Op& op) {
  const bool has_weight = op.kind == Kind::Convolution || op.kind == Kind::Linear;
  if (op.inputs.empty() || op.outputs.empty() || (has_weight && op.inputs.size() < 2)) return;
  const ValueId input = has_weight && op.is_kernel() ? op.input("input") : op.operand();
  if (input == kNoValue || !graph_[input].dynamic || !graph_[input].dim_order.empty() ||
      !graph_[op.result()].dim_order.empty())
    return;
  const Mask after = fixed_[op.result()];
  if (has_weight && std::ranges::all_of(op.inputs, [&](ValueId other) {
        return other == input || !graph_[other].dynamic;
      }))
    fixed_[input] |= bit(op.is(Aten::Convolution) ? 1 : graph_[input].rank() - 1);
  if (op.is(Aten::LayerNorm)) fixed_[input] |= bit(graph_[input].rank() - 1);
  if (op.kind == Kind::Unary || op.is(Xnn::Convert)) fixed_[input] |= after;
  if (!op.is(Xnn::StaticTranspose)) return;
  const Ints order = TransposeOp{op}.order();
  for (size_t axis = 0; axis < order.size(); ++axis)
    fixed_[input] |= (after & bit(axis)) != 0 ? bit(order[axis]) : 0;
}

// In x.view(batch, length, -1, 64), the symbols account for all that varies in x, so the inferred
// size is fixed. Symbols are told apart only by their bounds.
Mask VaryingAxes::viewed(const Op& view) const {
  const auto bounds_of = [&](ValueId value, Mask mask) {
    std::multiset<int64_t> bounds;
    for (size_t axis = 0; axis < graph_[value].rank(); ++axis) {
      if ((mask & bit(axis)) != 0) bounds.insert(graph_[value].shape[axis]);
    }
    return bounds;
  };
  const std::vector<Attr>& sizes = view.attr("size").items;
  const auto inferred = std::ranges::find_if(
      sizes, [](const Attr& size) { return size.type == Attr::Type::Int && size.integer < 0; });
  const Mask unstated = unstated_sizes(view.attr("size"));
  const Mask symbolic = unstated & ~bit(inferred - sizes.begin());
  return bounds_of(view.result(), symbolic) == bounds_of(view.operand(), of(view.operand()))
             ? symbolic
             : unstated;
}

void VaryingAxes::add(const Op& op) {
  if (op.inputs.empty() || op.outputs.empty() || !graph_[op.result()].dynamic) return;
  const auto reordered = [&](ValueId value) { return !graph_[value].dim_order.empty(); };
  if (op.is_kernel() && (reordered(op.result()) || std::ranges::any_of(op.inputs, reordered)))
    return;
  fixed_.resize(graph_.values.size());
  fixed_[op.result()] |= ~derive(op);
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
  const size_t rank = graph_[op.result()].rank();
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
  const size_t rank = graph_[op.result()].rank();
  const Mask same = graph_[op.operand()].rank() == rank ? of(op.operand()) : kAll;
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
      return same & ~bit(op.is(Aten::LayerNorm) ? rank - 1 : 1);
    case Kind::Linear:
      return (op.is_xnnpack() ? same : kAll) & ~bit(rank - 1);
    case Kind::Convolution:
      return same & ~bit(op.is_xnnpack() ? rank - 1 : 1);
    case Kind::Gather:
      return op.is(Aten::Embedding) ? ~bit(rank - 1) : kAll;
    case Kind::View:
      return op.attrs.empty() ? same : viewed(op);
    default:
      break;
  }
  if (!op.is_xnnpack()) return kAll;
  if (op.kind == Kind::Reshape) return unstated_sizes(op.attr("new_shape"));
  Mask mask = 0;
  if (op.kind == Kind::Transpose) {
    const Ints order = TransposeOp{op}.order();
    for (size_t axis = 0; axis < order.size(); ++axis)
      mask |= (same & bit(order[axis])) != 0 ? bit(axis) : 0;
    return mask;
  }
  if (const auto matmul = as<MatMulOp>(op)) {
    if (graph_[matmul->rhs()].rank() != rank) return kAll;
    const Mask other = of(matmul->rhs());
    const Mask columns = other & bit(rank - (matmul->is_rhs_transposed() ? 2 : 1));
    return (same & ~bit(rank - 1)) | (other & (bit(rank - 2) - 1)) |
           (columns != 0 ? bit(rank - 1) : 0);
  }
  for (const ValueId input : op.inputs) mask |= of(input);
  return mask | same;
}

}  // namespace modelwhy::passes
