// Kernels that only move elements, as slices, joins, pads and transposes. That includes a gather
// with stored indices, and a write into a slice.

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "passes/lower/runs.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr std::string_view kUnevenSteps = "its steps do not fit evenly into the axis";

// Every `step`th element is the first of each group of `step`.
ValueId strided_slice(Rewriter& r, ValueId x, size_t axis, int64_t start, int64_t count,
                      int64_t step) {
  if (step == 1 || count == 1) return slice(r, x, axis, start, count);
  require(step > 0 && count <= r[x].shape[axis] / step, kUnevenSteps);
  const int64_t first = std::min(start, r[x].shape[axis] - count * step);
  require(start - first < step, kUnevenSteps);
  x = slice(r, x, axis, first, count * step);
  Ints shape = r[x].shape;
  shape[axis] = step;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), count);
  return slice(r, reshape(r, x, shape), axis + 1, start - first, 1);
}

void lower_slice(Rewriter& r, const SliceKernel& kernel) {
  const Op& op = kernel.op;
  const ValueId x = logical(r, op.operand());
  const size_t axis = kernel.axis(r[x].rank());
  const int64_t size = r[x].shape[axis];
  require(op.inputs.size() == 1, kNotLiteral);
  if (op.is(Aten::SelectCopy))
    return replace_kernel(
        r, op, slice(r, x, axis, static_cast<int64_t>(axis_of(kernel.index(), size)), 1));
  if (op.is(Aten::SliceCopy)) {
    return replace_kernel(r, op,
                          strided_slice(r, x, axis, kernel.start(size),
                                        r[op.result()].logical_shape().at(axis), kernel.step()));
  }
  int64_t start = 0;
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    const int64_t count =
        op.is(Aten::UnbindCopy) ? 1 : r[op.outputs[slot]].logical_shape().at(axis);
    if (!r.flow().is_unused(op.outputs[slot]))
      replace_kernel(r, op, slice(r, x, axis, start, count), slot);
    start += count;
  }
}

ValueId concatenated(Rewriter& r, const Op& op) {
  Ints shape = r[op.result()].logical_shape();
  require(element_count(shape) > 0, kIsEmpty);
  const size_t axis = JoinKernel{op}.axis(shape.size());
  shape[axis] = 1;
  std::vector<ValueId> parts;
  for (const ValueId input : op.inputs) {
    if (r[input].elements() > 0)
      parts.push_back(op.is(Aten::Stack) ? reshape(r, logical(r, input), shape)
                                         : logical(r, input));
  }
  return concat(r, parts, axis);
}

ValueId permuted_axes(Rewriter& r, const PermuteKernel& kernel) {
  const ValueId x = logical(r, kernel.op.operand());
  return transpose(r, x, kernel.order(r[x].rank()));
}

// Positions [first, end) of an axis. One outside it is the nearest, or is mirrored at the nearest.
ValueId extended(Rewriter& r, ValueId x, size_t axis, int64_t first, int64_t end, bool mirrors) {
  const int64_t size = r[x].shape[axis];
  std::vector<ValueId> pieces;
  for (int64_t at = first; at < end;) {
    const int64_t nearest = std::clamp<int64_t>(at, 0, size - 1);
    const bool is_mirrored = mirrors && at != nearest;
    const int64_t count = at == nearest ? std::min(end, size) - at
                          : is_mirrored ? (at < 0 ? std::min<int64_t>(end, 0) : end) - at
                                        : 1;
    require(pieces.size() < kMostPieces, kTooManyPieces);
    pieces.push_back(is_mirrored
                         ? reversed(r, slice(r, x, axis, 2 * nearest - at - count + 1, count), axis)
                         : slice(r, x, axis, nearest, count));
    at += count;
  }
  return concat(r, pieces, axis);
}

ValueId padded(Rewriter& r, const PadKernel& kernel) {
  const Op& op = kernel.op;
  ValueId x = logical(r, op.operand());
  const Ints amounts = kernel.amounts();
  const size_t rank = r[x].rank();
  require(amounts.size() <= 2 * rank, kOddArguments);
  require(r[x].elements() > 0, kIsEmpty);
  for (const int64_t amount : amounts)
    require(std::in_range<int32_t>(amount), kOddArguments);  // as sizes are
  Ints before(rank);
  Ints after(rank);
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    const size_t axis = rank - 1 - i;
    const int64_t size = r[x].shape[axis];
    const int64_t first = -amounts[2 * i];
    const int64_t end = size + amounts[2 * i + 1];
    if (first == 0 && end == size) continue;
    if (op.is(Aten::ConstantPadNd)) {
      if (first > 0 || end < size)
        x = slice(r, x, axis, std::max<int64_t>(first, 0),
                  std::min(end, size) - std::max<int64_t>(first, 0));
      before[axis] = std::max<int64_t>(-first, 0);
      after[axis] = std::max<int64_t>(end - size, 0);
      continue;
    }
    x = extended(r, x, axis, first, end, kernel.mirrors());
  }
  if (before == Ints(rank) && after == before) return x;
  require(is_plain_float(r[x]), kNotFloat);
  return pad(r, x, before, after, kernel.value());
}

// Indexing one axis with a constant list, which is how roll and flip are exported.
ValueId gathered(Rewriter& r, const Op& op) {
  const auto kernel = as<IndexKernel>(op);
  require(kernel.has_value(), "XNNPACK has no gather");
  const ValueId x = logical(r, kernel->table());
  const Value& index = r[kernel->index()];
  require(index.is_constant() && (index.dtype == DType::I64 || index.dtype == DType::I32) &&
              index.dim_order.empty(),
          "XNNPACK has no gather, and its indices are not stored numbers");
  const size_t axis = kernel->axis(r[x].rank());
  Ints positions;
  for (const double position : elements_of(index))
    positions.push_back(
        static_cast<int64_t>(axis_of(static_cast<int64_t>(position), r[x].shape.at(axis))));
  return picked(r, x, axis, positions);
}

ValueId with_slice_replaced(Rewriter& r, const ScatterKernel& kernel) {
  const ValueId x = logical(r, kernel.self());
  const ValueId part = logical(r, kernel.source());
  require(kernel.op.inputs.size() == 2, kNotLiteral);
  require(kernel.step() == 1, "it writes with a step");
  require(r.flow().is_stable(x), "its input is written in place");
  const size_t axis = kernel.axis(r[x].rank());
  const int64_t size = r[x].shape[axis];
  const int64_t start = kernel.start(size);
  const int64_t end = start + r[part].shape.at(axis);
  require(r.is_fixed(x, axis), kSizeVaries);
  std::vector parts = {part};
  if (start > 0) parts.insert(parts.begin(), slice(r, x, axis, 0, start));
  if (end < size) parts.push_back(slice(r, x, axis, end, size - end));
  return concat(r, parts, axis);
}

void lower_movement(Rewriter& r, const Op& op) {
  if (!op.is_kernel()) return;
  if (op.kind == Kind::Slice) lower_slice(r, {op});
  if (op.kind == Kind::Concat) replace_kernel(r, op, concatenated(r, op));
  if (op.kind == Kind::Transpose) replace_kernel(r, op, permuted_axes(r, {op}));
  if (op.kind == Kind::Pad) replace_kernel(r, op, padded(r, {op}));
  if (op.kind == Kind::Gather && !GatherKernel::matches(op)) replace_kernel(r, op, gathered(r, op));
  if (op.is(Aten::SliceScatter)) replace_kernel(r, op, with_slice_replaced(r, {op}));
}

}  // namespace

const Pass kMovement = {
    .info = {.name = "movement",
             .description = "slices, joins, pads and permutes handed to XNNPACK",
             .phase = Phase::Lower,
             .exactness = Exactness::Exact,
             .repairs = "undelegated-op"},
    .body = lower_movement};

}  // namespace modelwhy::passes
