// What the kernels compute that only move elements, or make them up.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "evaluate/step.h"
#include "ir/ops/kernel_views.h"

namespace modelwhy::reference {
namespace {

int64_t position_in(double index, int64_t size) {
  return static_cast<int64_t>(axis_of(std::llrint(index), size));
}

std::vector<Tensor> slices(const Step& step) {
  const SliceKernel kernel{step.op};
  const Tensor& x = step.operand();
  const size_t axis = kernel.axis(x.rank());
  const bool is_strided = step.op.is(Aten::SliceCopy);
  int64_t start = is_strided ? kernel.start(x.shape[axis]) : 0;
  if (step.op.is(Aten::SelectCopy))
    start = static_cast<int64_t>(axis_of(kernel.index(), x.shape[axis]));
  const int64_t stride = is_strided ? std::min(kernel.step(), x.shape[axis]) : 1;
  std::vector<Tensor> parts;
  for (const Ints& result : step.shapes) {
    Ints shape = x.shape;
    shape[axis] = result.size() < x.rank() ? 1 : result[axis];
    parts.push_back(
        picked(x, shape, [&](Ints& index) { index[axis] = start + index[axis] * stride; }));
    start += shape[axis];
  }
  return parts;
}

Tensor join_kernel(const Step& step) {
  Ints row = step.shape();
  const size_t axis = JoinKernel{step.op}.axis(row.size());
  row[axis] = 1;
  std::vector<Tensor> parts;
  for (const ValueId part : step.op.inputs) {
    if (step.operands.contains(part) && !step[part].items.empty())
      parts.push_back(step.op.is(Aten::Stack) ? reshaped(step[part], row) : step[part]);
  }
  return parts.empty() ? Tensor{step.shape()} : joined(parts, axis);
}

Tensor pad_kernel(const Step& step) {
  const PadKernel kernel{step.op};
  const Tensor& x = step.operand();
  const Ints amounts = kernel.amounts();
  const bool fills = step.op.is(Aten::ConstantPadNd);
  const auto locate = [&](Ints& index) {
    for (size_t i = 0; i < amounts.size() / 2; ++i) {
      const size_t axis = x.rank() - 1 - i;
      const int64_t at = index[axis] - amounts[2 * i];
      const int64_t nearest = std::max<int64_t>(std::min(at, x.shape[axis] - 1), 0);
      index[axis] = fills ? at : kernel.mirrors() ? 2 * nearest - at : nearest;
    }
  };
  return picked(x, step.shape(), locate, fills ? kernel.value() : 0);
}

// It serves an expand and a repeat alike.
Tensor tiled(const Tensor& given, const Ints& shape) {
  const Tensor x = reshaped(given, left_padded(given.shape, shape.size(), 1));
  return picked(x, shape, [&](Ints& index) {
    for (size_t axis = 0; axis < x.rank(); ++axis)
      index[axis] %= std::max<int64_t>(x.shape[axis], 1);
  });
}

Tensor gather_kernel(const Step& step) {
  const Op& op = step.op;
  if (op.inputs.size() != 2) fail("it indexes several axes");
  const Tensor& table = step.operand();
  const Tensor& places = step[op.inputs.back()];
  const size_t axis = op.is(Aten::Embedding) ? 0
                      : op.is(Aten::Gather)  ? axis_of(op.integer("dim"), table.rank())
                                             : IndexKernel{op}.axis(table.rank());
  const int64_t size = table.shape[axis];
  if (op.is(Aten::Gather))
    return picked(table, step.shape(),
                  [&](Ints& index) { index[axis] = position_in(places.at(index), size); });
  Ints shape = table.shape;
  shape[axis] = std::ssize(places.items);
  return picked(table, shape,
                [&](Ints& index) { index[axis] = position_in(places.items[index[axis]], size); });
}

Tensor scatter_kernel(const Step& step) {
  const auto kernel = as<ScatterKernel>(step.op);
  if (!kernel) fail("it is not known");
  const Tensor& x = step[kernel->self()];
  const size_t axis = kernel->axis(x.rank());
  const bool is_row = step.op.is(Aten::SelectScatter);
  Ints shape = x.shape;
  shape[axis] = is_row ? 1 : step[kernel->source()].shape[axis];
  const Tensor source = reshaped(step[kernel->source()], shape);
  const int64_t start = is_row ? static_cast<int64_t>(axis_of(kernel->position(), x.shape[axis]))
                               : kernel->start(x.shape[axis]);
  const int64_t stride = is_row ? 1 : std::max<int64_t>(kernel->step(), 1);
  return tabulated(x.shape, [&](Ints index) {
    const int64_t past = index[axis] - start;
    if (past < 0 || past % stride != 0 || past / stride >= shape[axis]) return x.at(index);
    index[axis] = past / stride;
    return source.at(index);
  });
}

Tensor flip_kernel(const Step& step) {
  const Tensor& x = step.operand();
  const Ints axes = FlipKernel{step.op}.axes(x.rank());
  return picked(x, x.shape, [&](Ints& index) {
    for (const int64_t axis : axes) index.at(axis) = x.shape.at(axis) - 1 - index.at(axis);
  });
}

Tensor fill_kernel(const Step& step) {
  const Op& op = step.op;
  if (const auto filling = FillKernel{op}.number()) return tiled(number(*filling), step.shape());
  const double start = op.is(Aten::Arange) ? 0 : op.number("start");
  const double stride = op.is(Aten::Arange) ? 1 : op.number("step");
  return tabulated(step.shape(), [&](const Ints& index) {
    return start + stride * static_cast<double>(index[0]);
  });
}

}  // namespace

std::vector<Tensor> results_of_movement(const Step& step) {
  const Op& op = step.op;
  if (op.is(Aten::Flip)) return {flip_kernel(step)};
  switch (op.kind) {
    case Kind::Copy:
      return {tiled(step[op.input("self")], step.shape())};
    case Kind::Transpose:
      return {transposed(step.operand(), PermuteKernel{op}.order(step.operand().rank()))};
    case Kind::Slice:
      return slices(step);
    case Kind::Concat:
      return {join_kernel(step)};
    case Kind::Pad:
      return {pad_kernel(step)};
    case Kind::Expand:
      return {tiled(step.operand(), step.shape())};
    case Kind::Gather:
      return {gather_kernel(step)};
    case Kind::Scatter:
      return {scatter_kernel(step)};
    case Kind::Fill:
      return {fill_kernel(step)};
    default:
      return {step.operand()};
  }
}

}  // namespace modelwhy::reference
