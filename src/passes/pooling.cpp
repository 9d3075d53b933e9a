// Pooling and resizing kernels as nodes over NHWC tensors.

#include <cmath>

#include "passes/build.h"
#include "passes/means.h"
#include "passes/nearest.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kAlignCornersFlag = 8;

struct PoolWindow {
  Ints size, stride, dilation = {1, 1}, before = {0, 0}, after = {0, 0};
};

Ints pair_of(const Op& op, std::string_view name, const Ints& otherwise) {
  const Ints items = op.ints(name);
  return items.empty() ? otherwise : Ints{items.front(), items.back()};
}

ValueId pool(Rewriter& r, std::string_view type, ValueId images, const PoolWindow& w) {
  require(w.size[0] * w.size[1] > 1 && w.stride[0] <= w.size[0] && w.stride[1] <= w.size[1]);
  return node(
      r, type, {images},
      {Attr::of_int("padding_top", w.before[0]), Attr::of_int("padding_right", w.after[1]),
       Attr::of_int("padding_bottom", w.after[0]), Attr::of_int("padding_left", w.before[1]),
       Attr::of_int("pooling_height", w.size[0]), Attr::of_int("pooling_width", w.size[1]),
       Attr::of_int("stride_height", w.stride[0]), Attr::of_int("stride_width", w.stride[1]),
       Attr::of_int("dilation_height", w.dilation[0]),
       Attr::of_int("dilation_width", w.dilation[1])});
}

// XNNPACK leaves padding out of a window. So ceil mode is more padding at the far end, and padding
// that counts towards an average is made real.
ValueId windowed(Rewriter& r, const Op& op, ValueId images, const Ints& result) {
  const bool averages = op.type == "avg_pool2d";
  PoolWindow w{.size = pair_of(op, "kernel_size", {1, 1})};
  w.stride = pair_of(op, "stride", w.size);
  w.before = w.after = pair_of(op, "padding", {0, 0});
  if (!averages) w.dilation = pair_of(op, "dilation", {1, 1});
  if (averages) require(op.attr("divisor_override").type == Attr::Type::None);
  if (averages && op.integer("count_include_pad") != 0 && w.before != Ints{0, 0}) {
    const Ints padding = {0, w.before[0], w.before[1], 0};
    images = node(r, "StaticConstantPad", {images},
                  {Attr::of_ints("pre_paddings", padding), Attr::of_ints("post_paddings", padding),
                   Attr::of_float("padding_value", 0)});
    w.before = w.after = {0, 0};
  }
  if (op.integer("ceil_mode") != 0) {
    require(!r[images].dynamic);
    for (size_t i = 0; i < 2; ++i) {
      const int64_t reach = (result[i] - 1) * w.stride[i] + (w.size[i] - 1) * w.dilation[i] + 1;
      w.after[i] = std::max(w.after[i], reach - w.before[i] - r[images].shape[i + 1]);
    }
  }
  return pool(r, averages ? "AvgPooling2d" : "MaxPooling2d", images, w);
}

ValueId adaptive_average(Rewriter& r, ValueId images, const Ints& result) {
  const Ints shape = r[images].shape;
  if (result == Ints{1, 1}) return mean(r, images, {1, 2});
  require(!r[images].dynamic && shape[1] % result[0] == 0 && shape[2] % result[1] == 0);
  const Ints size = {shape[1] / result[0], shape[2] / result[1]};
  return size == Ints{1, 1} ? images : pool(r, "AvgPooling2d", images, {size, size});
}

// Given a factor, PyTorch samples by it rather than by the ratio of the sizes.
void require_exact_factors(const Op& op, const Ints& shape, const Ints& result) {
  const std::vector<Attr>& factors = op.attr("scale_factors").items;
  for (size_t i = 0; i < factors.size(); ++i) {
    require(i < 2 && factors[i].as_number() * static_cast<double>(shape[i + 1]) ==
                         static_cast<double>(result[i]));
  }
}

ValueId resized(Rewriter& r, const Op& op, ValueId images, const Ints& result) {
  const Ints s = r[images].shape;
  require(!r[images].dynamic && !r[op.outputs[0]].dynamic);
  require_exact_factors(op, s, result);
  if (op.type == "upsample_bilinear2d") {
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

void lower_pooling(Rewriter& r, const Op& op) {
  if (!op.is_kernel() || (op.kind != Kind::Pool && op.kind != Kind::Resize)) return;
  const ValueId images = transpose(r, with_rank(r, logical(r, op.inputs.at(0)), 4), {0, 2, 3, 1});
  const Ints shape = r[op.outputs[0]].logical_shape();
  require(shape.size() >= 3 && r[images].elements() > 0 && element_count(shape) > 0);
  const Ints size(shape.end() - 2, shape.end());
  ValueId result = kNoValue;
  if (op.kind == Kind::Resize) {
    result = resized(r, op, images, size);
  } else {
    result = op.type == "_adaptive_avg_pool2d" ? adaptive_average(r, images, size)
                                               : windowed(r, op, images, size);
  }
  replace_kernel(r, op, transpose(r, result, {0, 3, 1, 2}));
}

}  // namespace modelwhy::passes
