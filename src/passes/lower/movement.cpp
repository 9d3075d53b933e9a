// Kernels that only move elements, as slices, joins, pads and transposes.

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// Each piece of a join is a node, so past this many a kernel is no slower.
constexpr size_t kMostPieces = 16;

// Where a Python slice begins.
int64_t start_of(const Op& op, int64_t size) {
  const int64_t start = op.attr("start").type == Attr::Type::None ? 0 : op.integer("start");
  return std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
}

// Every `step`th element is the first of each group of `step`.
ValueId strided_slice(Rewriter& r, ValueId x, size_t axis, int64_t start, int64_t count,
                      int64_t step) {
  if (step == 1 || count == 1) return slice(r, x, axis, start, count);
  require(step > 0 && count <= r[x].shape[axis] / step);
  const int64_t first = std::min(start, r[x].shape[axis] - count * step);
  require(start - first < step);
  x = slice(r, x, axis, first, count * step);
  Ints shape = r[x].shape;
  shape[axis] = step;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), count);
  return slice(r, reshape(r, x, shape), axis + 1, start - first, 1);
}

// The elements at `positions` along one axis, as a join of their runs.
ValueId picked(Rewriter& r, ValueId x, size_t axis, const Ints& positions) {
  std::vector<ValueId> pieces;
  for (size_t first = 0, end = 0; first < positions.size(); first = end) {
    for (end = first + 1; end < positions.size() && positions[end] == positions[end - 1] + 1;)
      ++end;
    require(pieces.size() < kMostPieces);
    pieces.push_back(slice(r, x, axis, positions[first], static_cast<int64_t>(end - first)));
  }
  return concat(r, pieces, axis);
}

void lower_slice(Rewriter& r, const Op& op) {
  const ValueId x = operand(r, op, "self");
  const size_t axis = axis_of(op.integer("dim"), r[x].rank());
  const int64_t size = r[x].shape[axis];
  require(op.inputs.size() == 1);
  if (op.type == "select_copy")
    return replace_kernel(
        r, op, slice(r, x, axis, static_cast<int64_t>(axis_of(op.integer("index"), size)), 1));
  if (op.type == "slice_copy") {
    return replace_kernel(
        r, op,
        strided_slice(r, x, axis, start_of(op, size), r[op.outputs[0]].logical_shape().at(axis),
                      op.integer("step")));
  }
  int64_t start = 0;
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    const int64_t count =
        op.type == "unbind_copy" ? 1 : r[op.outputs[slot]].logical_shape().at(axis);
    if (!r.flow().is_unused(op.outputs[slot]))
      replace_kernel(r, op, slice(r, x, axis, start, count), slot);
    start += count;
  }
}

ValueId concatenated(Rewriter& r, const Op& op) {
  Ints shape = r[op.outputs[0]].logical_shape();
  const size_t axis = axis_of(op.integer("dim"), shape.size());
  shape[axis] = 1;
  std::vector<ValueId> parts;
  for (const ValueId input : op.inputs) {
    if (r[input].elements() > 0)
      parts.push_back(op.type == "stack" ? reshape(r, logical(r, input), shape)
                                         : logical(r, input));
  }
  return concat(r, parts, axis);
}

ValueId permuted_axes(Rewriter& r, const Op& op) {
  const ValueId x = operand(r, op, "self");
  const size_t rank = r[x].rank();
  if (op.type == "t_copy") return rank < 2 ? x : swap_axes(r, x, 0, 1);
  if (op.type == "transpose_copy")
    return swap_axes(r, x, axis_of(op.integer("dim0"), rank), axis_of(op.integer("dim1"), rank));
  Ints order = op.ints("dims");
  for (int64_t& axis : order) axis = static_cast<int64_t>(axis_of(axis, rank));
  return transpose(r, x, order);
}

// Positions [first, end) of an axis. One outside it is the nearest, or is mirrored at the nearest.
ValueId extended(Rewriter& r, ValueId x, size_t axis, int64_t first, int64_t end, bool mirrors) {
  const int64_t size = r[x].shape[axis];
  std::vector<ValueId> pieces;
  for (int64_t at = first; at < end;) {
    const int64_t nearest = std::clamp<int64_t>(at, 0, size - 1);
    const int64_t count = at == nearest ? std::min(end, size) - at : 1;
    require(pieces.size() < kMostPieces);
    pieces.push_back(slice(r, x, axis, mirrors ? 2 * nearest - at : nearest, count));
    at += count;
  }
  return concat(r, pieces, axis);
}

// `pad` lists the amounts before and after each axis, from the last axis back.
ValueId padded(Rewriter& r, const Op& op) {
  ValueId x = operand(r, op, "self");
  const Ints amounts = op.ints("pad");
  const size_t rank = r[x].rank();
  require(amounts.size() <= 2 * rank && r[x].elements() > 0);
  for (const int64_t amount : amounts) require(std::in_range<int32_t>(amount));  // as sizes are
  Ints before(rank);
  Ints after(rank);
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    const size_t axis = rank - 1 - i;
    const int64_t size = r[x].shape[axis];
    const int64_t first = -amounts[2 * i];
    const int64_t end = size + amounts[2 * i + 1];
    if (first == 0 && end == size) continue;
    if (op.type == "constant_pad_nd") {
      if (first > 0 || end < size)
        x = slice(r, x, axis, std::max<int64_t>(first, 0),
                  std::min(end, size) - std::max<int64_t>(first, 0));
      before[axis] = std::max<int64_t>(-first, 0);
      after[axis] = std::max<int64_t>(end - size, 0);
      continue;
    }
    x = extended(r, x, axis, first, end, op.type.starts_with("reflection"));
  }
  if (before == Ints(rank) && after == before) return x;
  require(is_plain_float(r[x]));
  return node(r, "StaticConstantPad", {x},
              {Attr::of_ints("pre_paddings", before), Attr::of_ints("post_paddings", after),
               Attr::of_float("padding_value", op.number("value"))});
}

// Indexing one axis with a constant list, which is how roll and flip are exported.
ValueId gathered(Rewriter& r, const Op& op) {
  require((op.type == "index_select" || op.type == "index") && op.inputs.size() == 2);
  const ValueId x = operand(r, op, "table");
  const Value& index = r[op.inputs[1]];
  require(index.is_constant() && !index.data.empty() &&
          (index.dtype == DType::I64 || index.dtype == DType::I32) && index.dim_order.empty());
  size_t axis = 0;
  if (op.type == "index") {
    const std::vector<Attr>& lists = op.attr("indices").items;
    axis = std::ranges::find(lists, Attr::Type::Input, &Attr::type) - lists.begin();
  } else {
    axis = axis_of(op.integer("dim"), r[x].rank());
  }
  Ints positions;
  for (const double position : elements_of(index))
    positions.push_back(
        static_cast<int64_t>(axis_of(static_cast<int64_t>(position), r[x].shape.at(axis))));
  return picked(r, x, axis, positions);
}

ValueId with_slice_replaced(Rewriter& r, const Op& op) {
  const ValueId x = operand(r, op, "self");
  const ValueId part = operand(r, op, "src");
  require(op.integer("step") == 1 && op.inputs.size() == 2 &&
          r.flow().is_stable(x));  // a cache is updated in place instead
  const size_t axis = axis_of(op.integer("dim"), r[x].rank());
  const int64_t size = r[x].shape[axis];
  const int64_t start = start_of(op, size);
  const int64_t end = start + r[part].shape.at(axis);
  require(r.is_fixed(x, axis));
  std::vector parts = {part};
  if (start > 0) parts.insert(parts.begin(), slice(r, x, axis, 0, start));
  if (end < size) parts.push_back(slice(r, x, axis, end, size - end));
  return concat(r, parts, axis);
}

}  // namespace

void lower_movement(Rewriter& r, const Op& op) {
  if (!op.is_kernel()) return;
  if (op.kind == Kind::Slice) lower_slice(r, op);
  if (op.kind == Kind::Concat) replace_kernel(r, op, concatenated(r, op));
  if (op.kind == Kind::Transpose) replace_kernel(r, op, permuted_axes(r, op));
  if (op.kind == Kind::Pad) replace_kernel(r, op, padded(r, op));
  if (op.kind == Kind::Gather) replace_kernel(r, op, gathered(r, op));
  if (op.type == "slice_scatter") replace_kernel(r, op, with_slice_replaced(r, op));
}

void lower_expand(Rewriter& r, const Op& op) {
  if (op.kind != Kind::Expand || r[op.outputs[0]].dynamic) return;
  const Ints shape = r[op.outputs[0]].logical_shape();
  ValueId x = with_rank(r, operand(r, op, "self"), shape.size());
  if (op.type == "expand_copy") return replace_kernel(r, op, broadcast(r, x, shape));
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {  // repeat
    Ints tiled = r[x].shape;
    const int64_t outer = element_count({tiled.begin(), tiled.begin() + axis});
    const int64_t inner = element_count({tiled.begin() + axis, tiled.end()});
    require(inner > 0);
    x = broadcast(r, reshape(r, x, {outer, 1, inner}), {outer, shape[axis] / tiled[axis], inner});
    tiled[axis] = shape[axis];
    x = reshape(r, x, tiled);
  }
  replace_kernel(r, op, x);
}

}  // namespace modelwhy::passes
