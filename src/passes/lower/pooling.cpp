// Pooling and resizing kernels as nodes over NHWC tensors.

#include <cmath>

#include "cost/slow_paths.h"
#include "passes/lower/nearest.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kAlignCornersFlag = 8;

struct PoolWindow {
  Ints size, stride, dilation = {1, 1}, before = {0, 0}, after = {0, 0};

  // The same along one axis, and a single tap along the other.
  PoolWindow along(size_t axis) const {
    PoolWindow w = *this;
    w.size[1 - axis] = w.stride[1 - axis] = w.dilation[1 - axis] = 1;
    w.before[1 - axis] = w.after[1 - axis] = 0;
    return w;
  }
};

Ints pair_of(const Op& op, std::string_view name, const Ints& otherwise) {
  const Ints items = op.ints(name);
  return items.empty() ? otherwise : Ints{items.front(), items.back()};
}

// The sum of each window times `weight`, as a depthwise convolution. The AvgPooling2d node
// multiplies by a rounded reciprocal, and on x86 it gives -inf for NaN.
ValueId window_sums(Rewriter& r, ValueId images, const PoolWindow& w, double weight) {
  if (w.size[0] * w.size[1] > kMostDepthwiseTaps && std::min(w.size[0], w.size[1]) > 1)
    return window_sums(r, window_sums(r, images, w.along(0), 1), w.along(1), weight);
  constexpr int64_t kMostWeights = 1 << 18;
  const int64_t channels = r[images].shape[3];
  const Ints filter = {channels, w.size[0], w.size[1], 1};
  require(r.is_fixed(images, 3) && element_count(filter) <= kMostWeights);
  Op convolution{.attrs = {Attr::of_int("groups", channels),
                           Attr::of_int("group_input_channels", 1),
                           Attr::of_int("group_output_channels", 1)}};
  for (size_t i = 0; i < 2; ++i)
    Window{w.size[i], w.stride[i], w.dilation[i], w.before[i], w.after[i]}.apply_to(convolution,
                                                                                    i + 1);
  return node(r, "Conv2d",
              {images, constant(r, DType::F32, filter, std::vector(element_count(filter), weight))},
              convolution.attrs);
}

// On x86, max pooling drops a NaN. A term that is 0 unless there is one brings it back.
ValueId window_maxima(Rewriter& r, ValueId images, const PoolWindow& w, bool may_hold_nan) {
  require(w.size[0] * w.size[1] > 1 && w.stride[0] <= w.size[0] && w.stride[1] <= w.size[1]);
  const ValueId maxima =
      node(r, "MaxPooling2d", {images},
           {Attr::of_int("padding_top", w.before[0]), Attr::of_int("padding_right", w.after[1]),
            Attr::of_int("padding_bottom", w.after[0]), Attr::of_int("padding_left", w.before[1]),
            Attr::of_int("pooling_height", w.size[0]), Attr::of_int("pooling_width", w.size[1]),
            Attr::of_int("stride_height", w.stride[0]), Attr::of_int("stride_width", w.stride[1]),
            Attr::of_int("dilation_height", w.dilation[0]),
            Attr::of_int("dilation_width", w.dilation[1])});
  if (!may_hold_nan) return maxima;
  return binary(r, "Add", maxima, window_sums(r, clamp(r, images, -1, 1), w, 0));
}

// XNNPACK has no ceil mode, so that is more padding at the far end.
PoolWindow window_of(const Op& op, const Value& images, const Ints& result) {
  PoolWindow w{.size = pair_of(op, "kernel_size", {1, 1})};
  w.stride = pair_of(op, "stride", w.size);
  w.before = w.after = pair_of(op, "padding", {0, 0});
  if (op.find("dilation") != nullptr) w.dilation = pair_of(op, "dilation", {1, 1});
  for (size_t i = 0; i < 2 && op.integer("ceil_mode") != 0; ++i) {
    require(!images.dynamic);
    const int64_t reach = (result[i] - 1) * w.stride[i] + (w.size[i] - 1) * w.dilation[i] + 1;
    w.after[i] = std::max(w.after[i], reach - w.before[i] - images.shape[i + 1]);
  }
  return w;
}

ValueId window_averages(Rewriter& r, const Op& op, ValueId images, const Ints& result) {
  require(op.attr("divisor_override").type == Attr::Type::None);
  const PoolWindow w = window_of(op, r[images], result);
  const ValueId sums = window_sums(r, images, w, 1);
  const bool counts_padding = op.integer("count_include_pad") != 0;
  if (w.before == w.after && (counts_padding || w.before == Ints{0, 0}))
    return divide(r, sums, static_cast<double>(w.size[0] * w.size[1]));
  require(r.is_fixed(images, 1) && r.is_fixed(images, 2));
  const auto count = [&](size_t i, int64_t place) {
    const int64_t margin = counts_padding ? w.before[i] : 0;
    const int64_t start = place * w.stride[i] - w.before[i];
    return std::min(start + w.size[i], r[images].shape[i + 1] + margin) - std::max(start, -margin);
  };
  constexpr int64_t kMostCounts = 1 << 18;
  require(result[0] * result[1] <= kMostCounts);
  std::vector<double> counts;
  for (int64_t i = 0; i < result[0] * result[1]; ++i)
    counts.push_back(static_cast<double>(count(0, i / result[1]) * count(1, i % result[1])));
  return binary(r, "Div", sums, constant(r, DType::F32, {result[0], result[1], 1}, counts));
}

ValueId adaptive_average(Rewriter& r, ValueId images, const Ints& result, bool is_exact) {
  const Ints shape = r[images].shape;
  if (result == Ints{1, 1})
    return is_exact ? sum_in_order(r, images, {1, 2}, count_along(r, images, {1, 2}))
                    : mean(r, images, {1, 2});
  require(!r[images].dynamic && shape[1] % result[0] == 0 && shape[2] % result[1] == 0);
  const Ints size = {shape[1] / result[0], shape[2] / result[1]};
  if (size == Ints{1, 1}) return images;
  return divide(r, window_sums(r, images, {size, size}, 1), static_cast<double>(size[0] * size[1]));
}

// Given a factor, PyTorch samples by it rather than by the ratio of the sizes.
void require_exact_factors(const Op& op, const Ints& shape, const Ints& result) {
  const std::vector<Attr>& factors = op.attr("scale_factors").items;
  for (size_t i = 0; i < factors.size(); ++i) {
    require(i < 2 && factors[i].as_number() * static_cast<double>(shape[i + 1]) ==
                         static_cast<double>(result[i]));
  }
}

ValueId resized(Rewriter& r, const Op& op, ValueId images, const Ints& result,
                const Numerics& numerics) {
  const Ints s = r[images].shape;
  require(!r[images].dynamic && !r[op.outputs[0]].dynamic);
  require_exact_factors(op, s, result);
  if (op.type == "upsample_bilinear2d") {
    // Along an axis that keeps its size, the node reads the next pixel too, with no weight.
    const bool keeps_size = (s[1] > 1 && s[1] == result[0]) || (s[2] > 1 && s[2] == result[1]);
    require(!keeps_size || numerics.may_pad_with_zeros(op));
    return node(r, "StaticResizeBilinear2D", {images},
                {Attr::of_int("new_height", result[0]), Attr::of_int("new_width", result[1]),
                 Attr::of_int("flags", op.integer("align_corners") != 0 ? kAlignCornersFlag : 0)});
  }
  require(result[0] % s[1] == 0 && result[1] % s[2] == 0 &&
          repeats_evenly(s[1], result[0] / s[1]) && repeats_evenly(s[2], result[1] / s[2]));
  const ValueId repeated = broadcast(r, reshape(r, images, {s[0] * s[1], 1, s[2], 1, s[3]}),
                                     {s[0] * s[1], result[0] / s[1], s[2], result[1] / s[2], s[3]});
  return reshape(r, repeated, {s[0], result[0], result[1], s[3]});
}

}  // namespace

void lower_pooling(Rewriter& r, const Op& op, const Numerics& numerics) {
  if (!op.is_kernel() || (op.kind != Kind::Pool && op.kind != Kind::Resize)) return;
  const ValueId images = transpose(r, with_rank(r, logical(r, op.inputs.at(0)), 4), {0, 2, 3, 1});
  const Ints shape = r[op.outputs[0]].logical_shape();
  require(shape.size() >= 3 && r[images].elements() > 0 && element_count(shape) > 0);
  const Ints size(shape.end() - 2, shape.end());
  ValueId result = kNoValue;
  if (op.kind == Kind::Resize) {
    result = resized(r, op, images, size, numerics);
  } else if (op.type == "_adaptive_avg_pool2d") {
    result = adaptive_average(r, images, size, needs_exact_sum(numerics, op.outputs[0]));
  } else if (op.type == "avg_pool2d") {
    result = window_averages(r, op, images, size);
  } else {
    result = window_maxima(r, images, window_of(op, r[images], size),
                           numerics.contents(op.inputs[0]).nan);
  }
  replace_kernel(r, op, transpose(r, result, {0, 3, 1, 2}));
}

}  // namespace modelwhy::passes
