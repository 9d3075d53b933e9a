// XNNPACK convolves NHWC tensors with [out, height, width, in / groups] filters. It finds the
// depthwise case by itself. A 1-D convolution becomes one of height 1.

#include "passes/build.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

// A list of one number stands for every spatial axis.
Ints per_axis(const Op& op, std::string_view name, size_t spatial_axes, int64_t neutral) {
  Ints items = op.ints(name);
  items.resize(spatial_axes, items.empty() ? neutral : items[0]);
  if (spatial_axes == 1) items.insert(items.begin(), neutral);
  return items;
}

ValueId as_images(Rewriter& r, ValueId x) {
  const Ints shape = r[x].shape;
  return shape.size() == 4 ? x : reshape(r, x, {shape[0], shape[1], 1, shape[2]});
}

// PyTorch keeps a transposed convolution's weight as [in, out / groups, height, width].
ValueId filter_of(Rewriter& r, ValueId weight, bool transposed, int64_t groups) {
  if (!transposed) return transpose(r, weight, {0, 2, 3, 1});
  const Ints s = r[weight].shape;
  const ValueId grouped = reshape(r, weight, {groups, s[0] / groups, s[1], s[2], s[3]});
  return reshape(r, transpose(r, grouped, {0, 2, 3, 4, 1}),
                 {groups * s[1], s[2], s[3], s[0] / groups});
}

}  // namespace

void lower_convolution(Rewriter& r, const Op& op) {
  if (op.type != "convolution") return;
  const size_t spatial_axes = r[op.input("input")].rank() - 2;
  const bool transposed = op.integer("transposed") != 0;
  const int64_t groups = op.integer("groups");
  const ValueId bias = op.input("bias");
  require((spatial_axes == 1 || spatial_axes == 2) && groups > 0);
  require(r[op.input("weight")].is_constant() && r[op.input("weight")].rank() == spatial_axes + 2);

  const ValueId filter = filter_of(r, as_images(r, operand(r, op, "weight")), transposed, groups);
  const Ints size = r[filter].shape;
  const Ints stride = per_axis(op, "stride", spatial_axes, 1);
  const Ints padding = per_axis(op, "padding", spatial_axes, 0);
  const Ints dilation = per_axis(op, "dilation", spatial_axes, 1);
  const Ints adjustment = transposed ? per_axis(op, "output_padding", spatial_axes, 0) : Ints{0, 0};
  require(adjustment[0] < stride[0] && adjustment[1] < stride[1]);

  // Transposing before the reshape keeps a dynamic length on an axis of its own.
  const ValueId input = operand(r, op, "input");
  const Ints shape = r[input].shape;
  const ValueId images = spatial_axes == 2 ? transpose(r, input, {0, 2, 3, 1})
                                           : reshape(r, transpose(r, input, {0, 2, 1}),
                                                     {shape[0], 1, shape[2], shape[1]});
  std::vector inputs = {images, filter};
  const bool has_stored_bias = bias != kNoValue && r[bias].is_constant();
  if (has_stored_bias) inputs.push_back(bias);
  ValueId result = node(
      r, transposed ? "ConvTranspose2d" : "Conv2d", inputs,
      {Attr::of_int("padding_top", padding[0]), Attr::of_int("padding_right", padding[1]),
       Attr::of_int("padding_bottom", padding[0]), Attr::of_int("padding_left", padding[1]),
       Attr::of_int("kernel_height", size[1]), Attr::of_int("kernel_width", size[2]),
       Attr::of_int("subsampling_height", stride[0]), Attr::of_int("subsampling_width", stride[1]),
       Attr::of_int("dilation_height", dilation[0]), Attr::of_int("dilation_width", dilation[1]),
       Attr::of_int("group_input_channels", size[3]),
       Attr::of_int("group_output_channels", size[0] / groups), Attr::of_int("groups", groups),
       Attr::of_int("adjustment_height", adjustment[0]),
       Attr::of_int("adjustment_width", adjustment[1])});
  if (bias != kNoValue && !has_stored_bias) result = binary(r, "Add", result, bias);
  if (spatial_axes == 2) return replace_kernel(r, op, transpose(r, result, {0, 3, 1, 2}));
  const Ints made = r[result].shape;
  replace_kernel(r, op, transpose(r, reshape(r, result, {made[0], made[2], made[3]}), {0, 2, 1}));
}

}  // namespace modelwhy::passes
