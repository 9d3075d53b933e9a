// Norms as compositions of nodes, in single precision. The variance is taken of the centred
// values: the shortcut through the mean of squares cancels badly when the mean is large.

#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/elements.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

// A weight or bias, shaped to broadcast as `shape`. The neutral number if the op has none.
ValueId parameter(Rewriter& r, const Op& op, std::string_view name, const Ints& shape,
                  double neutral) {
  if (op.input(name) == kNoValue) return constant(r, DType::F32, {}, {neutral});
  return reshape(r, convert(r, operand(r, op, name), DType::F32), shape);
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
  require(eps >= kLeastEps);
  return node(r, "ReciprocalSquareRoot", {add(r, variance, eps)});
}

// Of equal values, only the rounding of their mean is left, and 1 / sqrt(eps) magnifies that: to
// 0.03 with 1e-5, and the next norm does so again. The exact mean of what is left removes it.
template <typename Pool>
ValueId centre(Rewriter& r, ValueId x, const Ints& axes, Pool pool) {
  const ValueId near = binary(r, "Subtract", x, pool(mean(r, x, axes)));
  return binary(r, "Subtract", near, pool(closest_mean(r, near, axes)));
}

ValueId layer_norm(Rewriter& r, const Op& op, ValueId x) {
  const Ints shape = op.ints("normalized_shape");
  require(!shape.empty() && shape.size() <= r[x].rank());
  const Ints axes = axes_from(r[x].rank() - shape.size(), r[x].rank());
  const ValueId centred = centre(r, x, axes, std::identity());
  const ValueId scale =
      inverse_deviation(r, mean(r, node(r, "Square", {centred}), axes), op.number("eps"));
  const ValueId scaled = binary(r, "Multiply", binary(r, "Multiply", centred, scale),
                                parameter(r, op, "weight", shape, 1));
  return binary(r, "Add", scaled, parameter(r, op, "bias", shape, 0));
}

// Statistics are taken channel by channel and then pooled, which suits either layout.
template <typename Pool>
ValueId norm_by_channels(Rewriter& r, const Op& op, ValueId x, Pool pool) {
  const Ints channels = channel_shape(r[x].shape);
  const Ints spatial = axes_from(2, r[x].rank());
  const ValueId centred = centre(r, x, spatial, pool);
  const ValueId variance = pool(mean(r, node(r, "Square", {centred}), spatial));
  const ValueId scale = binary(r, "Multiply", inverse_deviation(r, variance, op.number("eps")),
                               parameter(r, op, "weight", channels, 1));
  return binary(r, "Add", binary(r, "Multiply", centred, scale),
                parameter(r, op, "bias", channels, 0));
}

ValueId group_norm(Rewriter& r, const Op& op, ValueId x) {
  const int64_t groups = op.integer("groups");
  require(groups > 0);
  return norm_by_channels(r, op, x, [&](ValueId statistic) {
    const Ints shape = r[statistic].shape;
    const Ints grouped = {shape[0], groups, shape[1] / groups};
    return reshape(r, broadcast(r, closest_mean(r, reshape(r, statistic, grouped), {2}), grouped),
                   shape);
  });
}

ValueId batch_norm(Rewriter& r, const Op& op, ValueId x) {
  const Ints channels = channel_shape(r[x].shape);
  const ValueId variance = parameter(r, op, "variance", channels, 1);
  require(r[variance].is_constant());
  std::vector<double> inverse =
      r[variance].data.empty() ? std::vector<double>(channels[1], 1) : elements_of(r[variance]);
  for (double& element : inverse) element = 1 / std::sqrt(element + op.number("eps"));
  const ValueId scale = binary(r, "Multiply", constant(r, DType::F32, channels, inverse),
                               parameter(r, op, "weight", channels, 1));
  // The mean comes off first: as a part of the shift, a large one would cancel digits.
  const ValueId centred = binary(r, "Subtract", x, parameter(r, op, "mean", channels, 0));
  return binary(r, "Add", binary(r, "Multiply", centred, scale),
                parameter(r, op, "bias", channels, 0));
}

}  // namespace

void lower_norm(Rewriter& r, const Op& op) {
  if (op.kind != Kind::Norm || !is_plain_float(r[op.outputs[0]])) return;
  const ValueId input = operand(r, op, "input");
  require(op.type == "native_layer_norm" || r[input].rank() >= 2);
  if (op.type == "_native_batch_norm_legit_no_training")
    return replace_kernel(r, op, batch_norm(r, op, input));
  const ValueId x = convert(r, input, DType::F32);
  ValueId result = kNoValue;
  if (op.type == "native_layer_norm") {
    require(!r.options().keep_rounding);  // its kernel is nearly as fast
    result = layer_norm(r, op, x);
  } else if (op.type == "native_group_norm") {
    result = group_norm(r, op, x);
  } else {  // batch statistics, which is how instance norm is exported
    require(r[x].shape[0] == 1);
    result = norm_by_channels(r, op, x, std::identity());
  }
  replace_kernel(r, op, result);
}

}  // namespace modelwhy::passes
