#pragma once

#include <string_view>
#include <vector>

#include "ir/ops/kernel_views.h"
#include "rewrite/rewriter.h"

// What rewrites are made of: XNNPACK nodes, views and constants, and never a new kernel. Shapes are
// in memory order. Work on constants gives a lazy constant. What cannot be built declines the
// rewrite.
//
// New nodes compute in fp32, whatever their inputs, and so give fp32. In fp16 they would overflow
// in sums and flush what is below 6e-5, and some processors run them slowly or not at all.
namespace modelwhy::passes {

// XNNPACK adds the terms of a product in one chain, whose roundings all go one way if the terms are
// equal. At this length they come to 1e-5. Trained weights are not equal, and may be longer.
constexpr int64_t kLongestChain = 1024;

// Whether the op is the Convert that gives new nodes' result the type that the old op had.
bool restores_type(const Op& op);

// Declines unless XNNPACK may take over a kernel's arithmetic, which can give a float another
// value.
void require_safe_floats(const Rewriter& r, const Op& op);

// Whether a constant stays fp16 in the file, so that the file does not grow. A convolution cannot
// take such a filter.
bool is_widened_on_each_call(const Value& value);

ValueId constant(Rewriter& r, DType dtype, const Ints& shape, const std::vector<double>& elements);
// A constant of rank 0, in fp32.
ValueId scalar(Rewriter& r, double number);

ValueId node(Rewriter& r, Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs = {});
// A copy of `op` that reads `inputs`. A kernel's result must broadcast from them.
ValueId rebuilt(Rewriter& r, const Op& op, std::vector<ValueId> inputs);

// The inputs of `op`, with `replacement` wherever `old` was.
std::vector<ValueId> inputs_with(const Op& op, ValueId old, ValueId replacement);

ValueId reshape(Rewriter& r, ValueId x, const Ints& shape);
// Adds leading axes of size 1.
ValueId with_rank(Rewriter& r, ValueId x, size_t rank);
ValueId transpose(Rewriter& r, ValueId x, const Ints& order);
ValueId swap_axes(Rewriter& r, ValueId x, size_t a, size_t b);
ValueId slice(Rewriter& r, ValueId x, size_t axis, int64_t start, int64_t size);
// A slice along all axes at once. One that keeps its size may vary.
ValueId crop(Rewriter& r, ValueId x, const Ints& offsets, const Ints& shape);
// The parts of a constant at `positions` along an axis; zeros for a position outside it.
ValueId gather(Rewriter& r, ValueId x, size_t axis, const Ints& positions);
ValueId concat(Rewriter& r, std::vector<ValueId> parts, size_t axis);
// Adds `number` before and after each axis.
ValueId pad(Rewriter& r, ValueId x, const Ints& before, const Ints& after, double number = 0);
ValueId broadcast(Rewriter& r, ValueId x, const Ints& shape);
ValueId convert(Rewriter& r, ValueId x, DType dtype);
// To fp32 by a node, even for a constant.
ValueId convert_each_call(Rewriter& r, ValueId x);
// Rounds a result of new nodes to fp16, if `old` has that type.
ValueId typed_as(Rewriter& r, ValueId x, ValueId old);

ValueId binary(Rewriter& r, Xnn type, ValueId a, ValueId b);
ValueId multiply(Rewriter& r, ValueId x, double factor);
ValueId divide(Rewriter& r, ValueId x, double divisor);
ValueId add(Rewriter& r, ValueId x, double term);
ValueId clamp(Rewriter& r, ValueId x, double low, double high);
// Applies the clamp that is fused into `node`, if it has one.
ValueId clamp_like(Rewriter& r, ValueId x, const Op& node);

// Kernels speak of logical axes, whatever a tensor's dim order. These two translate.

ValueId logical(Rewriter& r, ValueId x);
void replace_kernel(Rewriter& r, const Op& kernel, ValueId result, size_t slot = 0);

}  // namespace modelwhy::passes
