// Sums, means, variances and maxima become pooling nodes or matmuls. mean() is the quicker way to
// add up, and multiplies by a factor. Where whole numbers must stay exact, sum() is used, which
// divides by a divisor.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

// The largest element along the axes from `first` to `last`, by pooling. That is slow unless the
// axes after them are long, so others may be moved there.
ValueId maximum(Rewriter& r, ValueId x, int64_t first, int64_t last) {
  constexpr int64_t kLeastChannels = 8;
  Ints shape = r[x].shape;
  const int64_t count = element_count({shape.begin() + first, shape.begin() + last + 1});
  if (count == 1) return x;
  const int64_t outer = element_count({shape.begin(), shape.begin() + first});
  const int64_t inner = element_count({shape.begin() + last + 1, shape.end()});
  require(!r[x].dynamic, kSizeVaries);
  // Between int8 layers, the term for NaNs would convert the whole tensor once more.
  require((r.options().narrows_later ? 1 : outer) * inner >= kLeastChannels,
          "XNNPACK is slow to find these maxima");
  const ValueId images = inner >= kLeastChannels
                             ? reshape(r, x, {outer, count, 1, inner})
                             : reshape(r, swap_axes(r, reshape(r, x, {outer, count, inner}), 0, 1),
                                       {1, count, 1, outer * inner});
  std::fill(shape.begin() + first, shape.begin() + last + 1, 1);
  return reshape(r, node(r, Xnn::MaxPooling2d, {images}, PoolOp::attributes({count}, {})), shape);
}

// On x86, max pooling drops a NaN. A term that is 0 unless there is one brings it back.
ValueId maxima(Rewriter& r, ValueId x, const Ints& axes, bool may_hold_nan) {
  ValueId result = x;
  for (size_t first = 0, last = 0; first < axes.size(); first = ++last) {
    while (last + 1 < axes.size() && axes[last + 1] == axes[last] + 1) ++last;
    result = maximum(r, result, axes[first], axes[last]);
  }
  if (!may_hold_nan || result == x) return result;
  return binary(r, Xnn::Add, result, mean(r, clamp(r, x, -1, 1), axes, 0));
}

// In the kernel's own steps. A more exact variance would be worse: where equal values leave the
// rounding of their mean, (x - mean) / (std + eps) stays small only if both see the same rest.
ValueId variance(Rewriter& r, const Op& op, ValueId x, const Ints& axes) {
  const double correction = ReduceKernel{op}.correction();
  const double count = count_along(r, x, axes);
  require(count > correction, "it has too few elements for its correction");
  const ValueId centred = binary(r, Xnn::Subtract, x, sum_in_order(r, x, axes, count));
  return sum(r, node(r, Xnn::Square, {centred}), axes, count - correction);
}

// Over an empty axis, the XNNPACK of ExecuTorch 1.0 leaves the result unwritten. That of 1.6 gives
// NaN.
bool can_average_nothing(const Rewriter& r) { return r.options().runtime_minor >= 6; }

void lower_reduction(Rewriter& r, const Op& op) {
  if (!op.is(Aten::Amax, Aten::Max, Aten::Var, Aten::Mean, Aten::Sum)) return;
  require_safe_floats(r, op);
  const ValueId x = logical(r, op.operand());

  const Ints axes = ReduceKernel{op}.axes(r[x].rank());
  const bool is_exact = needs_exact_sum(r, op.result());
  if (op.is(Aten::Amax, Aten::Max))
    replace_kernel(r, op, maxima(r, x, axes, r.numerics().contents(op.operand()).nan));
  if (op.is(Aten::Var)) replace_kernel(r, op, variance(r, op, x, axes));
  if (op.is(Aten::Mean)) {
    const bool are_pixels = r[x].rank() == 4 && axes == Ints{2, 3};  // taken never to be empty
    require(can_average_nothing(r) || are_pixels || count_along(r, x, axes) > 0, kIsEmpty);
    replace_kernel(r, op,
                   is_exact ? sum_in_order(r, x, axes, count_along(r, x, axes)) : mean(r, x, axes));
  }
  if (op.is(Aten::Sum))
    replace_kernel(r, op, is_exact ? sum(r, x, axes) : mean(r, x, axes, count_along(r, x, axes)));
}

}  // namespace

const Pass kReductions = {.info = {.name = "reductions",
                                   .description = "sums, means and maxima handed to XNNPACK",
                                   .phase = Phase::Lower,
                                   .exactness = Exactness::Rounding,
                                   .repairs = "undelegated-op"},
                          .body = lower_reduction};

}  // namespace modelwhy::passes
