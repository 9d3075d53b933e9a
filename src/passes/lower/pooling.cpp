// Pooling and resizing kernels as nodes over NHWC tensors.

#include <cmath>

#include "cost/slow_paths.h"
#include "passes/lower/resizing.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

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

Ints pair_of(const Ints& items, const Ints& otherwise) {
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
  require(r.is_fixed(images, 3), kSizeVaries);
  require(element_count(filter) <= kMostWeights, kTooLarge);
  Op convolution{.attrs = {Attr::of_int("groups", channels),
                           Attr::of_int("group_input_channels", 1),
                           Attr::of_int("group_output_channels", 1)}};
  for (size_t i = 0; i < 2; ++i)
    set_window(convolution, i + 1,
               {w.size[i], w.stride[i], w.dilation[i], w.before[i], w.after[i]});
  return node(r, Xnn::Conv2d,
              {images, constant(r, DType::F32, filter, std::vector(element_count(filter), weight))},
              convolution.attrs);
}

// On x86, max pooling drops a NaN. A term that is 0 unless there is one brings it back.
ValueId window_maxima(Rewriter& r, ValueId images, const PoolWindow& w, bool may_hold_nan) {
  require(w.size[0] * w.size[1] > 1 && w.stride[0] <= w.size[0] && w.stride[1] <= w.size[1],
          "XNNPACK's max pool takes no stride beyond its window, nor a window of one");
  const ValueId maxima =
      node(r, Xnn::MaxPooling2d, {images},
           PoolOp::attributes({w.size[0], w.stride[0], w.dilation[0], w.before[0], w.after[0]},
                              {w.size[1], w.stride[1], w.dilation[1], w.before[1], w.after[1]}));
  if (!may_hold_nan) return maxima;
  return binary(r, Xnn::Add, maxima, window_sums(r, clamp(r, images, -1, 1), w, 0));
}

// XNNPACK has no ceil mode, so that is more padding at the far end.
PoolWindow window_of(const PoolKernel& pool, const Value& images, const Ints& result) {
  PoolWindow w{.size = pair_of(pool.size(), {1, 1})};
  w.stride = pair_of(pool.stride(), w.size);
  w.before = w.after = pair_of(pool.padding(), {0, 0});
  w.dilation = pair_of(pool.dilation(), {1, 1});
  for (size_t i = 0; i < 2 && pool.rounds_up(); ++i) {
    require(!images.dynamic, kSizeVaries);
    const int64_t reach = (result[i] - 1) * w.stride[i] + (w.size[i] - 1) * w.dilation[i] + 1;
    w.after[i] = std::max(w.after[i], reach - w.before[i] - images.shape[i + 1]);
  }
  return w;
}

ValueId window_averages(Rewriter& r, const PoolKernel& pool, ValueId images, const Ints& result) {
  require(!pool.divisor(), "it has a divisor of its own");
  const PoolWindow w = window_of(pool, r[images], result);
  const ValueId sums = window_sums(r, images, w, 1);
  const bool counts_padding = pool.counts_padding();
  if (w.before == w.after && (counts_padding || w.before == Ints{0, 0}))
    return divide(r, sums, static_cast<double>(w.size[0] * w.size[1]));
  require(r.is_fixed(images, 1) && r.is_fixed(images, 2), kSizeVaries);
  const auto count = [&](size_t i, int64_t place) {
    const int64_t margin = counts_padding ? w.before[i] : 0;
    const int64_t start = place * w.stride[i] - w.before[i];
    return std::min(start + w.size[i], r[images].shape[i + 1] + margin) - std::max(start, -margin);
  };
  constexpr int64_t kMostCounts = 1 << 18;
  require(result[0] * result[1] <= kMostCounts, kTooLarge);
  std::vector<double> counts;
  for (int64_t i = 0; i < result[0] * result[1]; ++i)
    counts.push_back(static_cast<double>(count(0, i / result[1]) * count(1, i % result[1])));
  return binary(r, Xnn::Div, sums, constant(r, DType::F32, {result[0], result[1], 1}, counts));
}

ValueId adaptive_average(Rewriter& r, ValueId images, const Ints& result, bool is_exact) {
  const Ints shape = r[images].shape;
  if (result == Ints{1, 1})
    return is_exact ? sum_in_order(r, images, {1, 2}, count_along(r, images, {1, 2}))
                    : mean(r, images, {1, 2});
  require(!r[images].dynamic, kSizeVaries);
  require(shape[1] % result[0] == 0 && shape[2] % result[1] == 0, "its windows differ in size");
  const Ints size = {shape[1] / result[0], shape[2] / result[1]};
  if (size == Ints{1, 1}) return images;
  return divide(r, window_sums(r, images, {size, size}, 1), static_cast<double>(size[0] * size[1]));
}

void lower_pooling(Rewriter& r, const Op& op) {
  if (!op.is_kernel() || (op.kind != Kind::Pool && op.kind != Kind::Resize)) return;
  require_safe_floats(r, op);
  const ValueId images = transpose(r, with_rank(r, logical(r, op.operand()), 4), {0, 2, 3, 1});
  const Ints shape = r[op.result()].logical_shape();
  require(shape.size() >= 3, kOddArguments);
  require(r[images].elements() > 0 && element_count(shape) > 0, kIsEmpty);
  const Ints size(shape.end() - 2, shape.end());
  ValueId result = kNoValue;
  if (op.kind == Kind::Resize) {
    result = resized(r, op, images, size);
  } else if (op.is(Aten::AdaptiveAvgPool2d)) {
    result = adaptive_average(r, images, size, needs_exact_sum(r, op.result()));
  } else if (op.is(Aten::AvgPool2d)) {
    result = window_averages(r, {op}, images, size);
  } else {
    result = window_maxima(r, images, window_of({op}, r[images], size),
                           r.numerics().contents(op.operand()).nan);
  }
  replace_kernel(r, op, transpose(r, result, {0, 3, 1, 2}));
}

}  // namespace

const Pass kPooling = {.info = {.name = "pooling",
                                .description = "poolings and resizes handed to XNNPACK",
                                .phase = Phase::Lower,
                                .exactness = Exactness::Rounding,
                                .repairs = "undelegated-op"},
                       .body = lower_pooling};

}  // namespace modelwhy::passes
