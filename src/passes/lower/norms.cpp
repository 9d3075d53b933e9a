// Norms as compositions of nodes, in single precision. The variance is taken of the centred
// values: the shortcut through the mean of squares cancels badly when the mean is large.

#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/elements.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

// A weight or bias, shaped to broadcast as `shape`. The neutral number if the op has none.
ValueId parameter(Rewriter& r, ValueId given, const Ints& shape, double neutral) {
  if (given == kNoValue) return constant(r, DType::F32, {}, {neutral});
  return reshape(r, convert(r, logical(r, given), DType::F32), shape);
}

Ints channel_shape(const Ints& shape) {
  Ints channels(shape.size(), 1);
  channels.at(1) = shape.at(1);
  return channels;
}

Ints axes_from(size_t first, size_t rank) {
  Ints axes = identity_order(rank);
  axes.erase(axes.begin(), axes.begin() + static_cast<ptrdiff_t>(first));
  return axes;
}

ValueId inverse_deviation(Rewriter& r, ValueId variance, double eps) {
  constexpr double kLeastEps = 1e-30;  // with less, squares that XNNPACK flushes would count
  require(eps >= kLeastEps, "its eps is too small for XNNPACK, which flushes denormals");
  return node(r, Xnn::ReciprocalSquareRoot, {add(r, variance, eps)});
}

// Of equal values, only the rounding of their mean is left, and 1 / sqrt(eps) magnifies that: to
// 0.03 with 1e-5, and the next norm does so again. The exact mean of what is left removes it.
template <typename Pool>
ValueId centre(Rewriter& r, ValueId x, const Ints& axes, Pool pool) {
  const ValueId near = binary(r, Xnn::Subtract, x, pool(mean(r, x, axes)));
  return binary(r, Xnn::Subtract, near, pool(closest_mean(r, near, axes)));
}

ValueId layer_norm(Rewriter& r, const NormKernel& norm, ValueId x) {
  const Ints shape = norm.normalized_shape();
  require(!shape.empty() && shape.size() <= r[x].rank(), kOddArguments);
  const Ints axes = axes_from(r[x].rank() - shape.size(), r[x].rank());
  const ValueId centred = centre(r, x, axes, std::identity());
  const ValueId scale =
      inverse_deviation(r, mean(r, node(r, Xnn::Square, {centred}), axes), norm.eps());
  const ValueId scaled = binary(r, Xnn::Multiply, binary(r, Xnn::Multiply, centred, scale),
                                parameter(r, norm.weight(), shape, 1));
  return binary(r, Xnn::Add, scaled, parameter(r, norm.bias(), shape, 0));
}

// Statistics are taken channel by channel and then pooled, which suits either layout.
template <typename Pool>
ValueId norm_by_channels(Rewriter& r, const NormKernel& norm, ValueId x, Pool pool) {
  const Ints channels = channel_shape(r[x].shape);
  const Ints spatial = axes_from(2, r[x].rank());
  const ValueId centred = centre(r, x, spatial, pool);
  const ValueId variance = pool(mean(r, node(r, Xnn::Square, {centred}), spatial));
  const ValueId scale = binary(r, Xnn::Multiply, inverse_deviation(r, variance, norm.eps()),
                               parameter(r, norm.weight(), channels, 1));
  return binary(r, Xnn::Add, binary(r, Xnn::Multiply, centred, scale),
                parameter(r, norm.bias(), channels, 0));
}

ValueId group_norm(Rewriter& r, const NormKernel& norm, ValueId x) {
  const int64_t groups = norm.groups();
  require(groups > 0, kOddArguments);
  return norm_by_channels(r, norm, x, [&](ValueId statistic) {
    const Ints shape = r[statistic].shape;
    const Ints grouped = {shape[0], groups, shape[1] / groups};
    return reshape(r, broadcast(r, closest_mean(r, reshape(r, statistic, grouped), {2}), grouped),
                   shape);
  });
}

ValueId batch_norm(Rewriter& r, const NormKernel& norm, ValueId x) {
  const Ints channels = channel_shape(r[x].shape);
  const ValueId variance = parameter(r, norm.variance(), channels, 1);
  require(r[variance].is_constant(), "its variance is not stored in the file");
  std::vector<double> inverse = elements_of(r[variance]);
  for (double& element : inverse) element = 1 / std::sqrt(element + norm.eps());
  const ValueId scale = binary(r, Xnn::Multiply, constant(r, DType::F32, channels, inverse),
                               parameter(r, norm.weight(), channels, 1));
  // The mean comes off first: as a part of the shift, a large one would cancel digits.
  const ValueId centred = binary(r, Xnn::Subtract, x, parameter(r, norm.mean(), channels, 0));
  return binary(r, Xnn::Add, binary(r, Xnn::Multiply, centred, scale),
                parameter(r, norm.bias(), channels, 0));
}

void lower_norm(Rewriter& r, const Op& op) {
  if (!NormKernel::matches(op)) return;
  const NormKernel norm{op};
  require_safe_floats(r, op);
  const ValueId input = logical(r, norm.input());
  require(op.is(Aten::LayerNorm) || r[input].rank() >= 2, kOddArguments);
  if (op.is(Aten::BatchNorm)) return replace_kernel(r, op, batch_norm(r, norm, input));
  const ValueId x = convert(r, input, DType::F32);
  ValueId result = kNoValue;
  if (op.is(Aten::LayerNorm)) {
    require(!r.options().keep_rounding,
            "the model is quantized, and a step would amplify a last bit");  // its kernel is nearly
                                                                             // as fast
    result = layer_norm(r, norm, x);
  } else if (op.is(Aten::GroupNorm)) {
    result = group_norm(r, norm, x);
  } else {  // batch statistics, which is how instance norm is exported
    require(r[x].shape[0] == 1, "it takes its statistics over a batch");
    result = norm_by_channels(r, norm, x, std::identity());
  }
  replace_kernel(r, op, result);
}

}  // namespace

const Pass kNorms = {.info = {.name = "norms",
                              .description = "norms composed of XNNPACK nodes",
                              .phase = Phase::Lower,
                              .exactness = Exactness::Rounding,
                              .repairs = "undelegated-op"},
                     .body = lower_norm};

}  // namespace modelwhy::passes
