// XNNPACK convolves NHWC tensors with [out, height, width, in / groups] filters. It finds the
// depthwise case by itself. A 1-D convolution becomes one of height 1, and a 3-D one a sum
// of 2-D ones, one for each tap in depth, with the planes as their batch.

#include <algorithm>
#include <cstdlib>

#include "base/divide.h"
#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

constexpr std::string_view kNotStored = "its weight is not stored in the file";
constexpr int64_t kMostTaps = 49;  // that are each given a product

// A list of one number stands for every spatial axis.
Ints per_axis(Ints items, size_t spatial_axes, int64_t neutral) {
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

// A kernel's arguments, for two axes or for three.
struct Convolution {
  bool transposed;
  int64_t groups;
  Ints stride;
  Ints padding;
  Ints dilation;
  Ints adjustment;

  // Over the last two axes. `weight` is in PyTorch's order.
  ValueId of_images(Rewriter& r, ValueId images, ValueId weight, ValueId bias) const;
  ValueId of_volumes(Rewriter& r, ValueId volumes, ValueId weight, ValueId bias) const;
  bool can_go_by_taps(const Value& images, const Value& filter) const;
  ValueId by_taps(Rewriter& r, ValueId images, ValueId filter, ValueId bias) const;
};

bool Convolution::can_go_by_taps(const Value& images, const Value& filter) const {
  const bool is_depthwise = filter.shape[0] == groups && filter.shape[3] == 1;
  return !transposed && (groups == 1 || is_depthwise) && !images.dynamic && !filter.dynamic &&
         filter.shape[1] * filter.shape[2] <= kMostTaps;
}

// A sum of products, one for each tap. Unlike a filter, their weights may come from a node.
ValueId Convolution::by_taps(Rewriter& r, ValueId images, ValueId filter, ValueId bias) const {
  const Ints size = r[filter].shape;
  const Ints in = r[images].shape;
  const size_t first = stride.size() - 2;
  Ints before(4);
  Ints after(4);
  Ints blocks = {in[0]};  // each axis is split into whole strides, and the steps within one
  Ints window = {in[0]};
  for (size_t i = 0; i < 2; ++i) {
    const int64_t step = stride[first + i];
    const int64_t padded = in[i + 1] + 2 * padding[first + i];
    require(step > 0, kOddArguments);
    before[i + 1] = padding[first + i];
    after[i + 1] = divide_up(padded, step) * step - in[i + 1] - before[i + 1];
    blocks.insert(blocks.end(), {divide_up(padded, step), step});
    window.insert(window.end(),
                  {(padded - dilation[first + i] * (size[i + 1] - 1) - 1) / step + 1, 1});
  }
  blocks.push_back(in[3]);
  window.push_back(in[3]);
  ValueId x = convert(r, images, DType::F32);
  if (after != Ints(4)) x = pad(r, x, before, after);
  x = reshape(r, x, blocks);
  ValueId sum = bias;
  for (int64_t tap = 0; tap < size[1] * size[2]; ++tap) {
    const int64_t row = tap / size[2];
    const int64_t column = tap % size[2];
    const auto down = std::div(row * dilation[first], stride[first]);
    const auto right = std::div(column * dilation[first + 1], stride[first + 1]);
    const ValueId pixels = crop(r, x, {0, down.quot, down.rem, right.quot, right.rem, 0}, window);
    ValueId weights = crop(r, filter, {0, row, column, 0}, {size[0], 1, 1, size[3]});
    weights = reshape(r, weights, groups == 1 ? Ints{size[0], size[3]} : Ints{size[0]});
    if (r[weights].dtype != DType::F32) weights = convert_each_call(r, weights);
    const ValueId part =
        node(r, groups == 1 ? Xnn::FullyConnected : Xnn::Multiply, {pixels, weights});
    sum = sum == kNoValue ? part : binary(r, Xnn::Add, part, sum);
  }
  return reshape(r, sum, {in[0], window[1], window[3], size[0]});
}

ValueId Convolution::of_images(Rewriter& r, ValueId images, ValueId weight, ValueId bias) const {
  const ValueId filter = filter_of(r, weight, transposed, groups);
  const Ints size = r[filter].shape;
  const bool is_computed = !r[filter].is_constant();
  if ((is_computed || (is_widened_on_each_call(r[filter]) && groups == 1)) &&
      can_go_by_taps(r[images], r[filter])) {
    require(!is_computed || size[3] <= kLongestChain, kNotStored);
    return by_taps(r, images, filter, bias);
  }
  require(!is_computed, kNotStored);
  const size_t w = stride.size() - 1;
  const size_t h = w - 1;
  require(adjustment[h] < stride[h] && adjustment[w] < stride[w],
          "its output padding is not below its stride");
  return node(
      r, transposed ? Xnn::ConvTranspose2d : Xnn::Conv2d,
      bias == kNoValue ? std::vector{images, filter} : std::vector{images, filter, bias},
      {Attr::of_int("padding_top", padding[h]), Attr::of_int("padding_right", padding[w]),
       Attr::of_int("padding_bottom", padding[h]), Attr::of_int("padding_left", padding[w]),
       Attr::of_int("kernel_height", size[1]), Attr::of_int("kernel_width", size[2]),
       Attr::of_int("subsampling_height", stride[h]), Attr::of_int("subsampling_width", stride[w]),
       Attr::of_int("dilation_height", dilation[h]), Attr::of_int("dilation_width", dilation[w]),
       Attr::of_int("group_input_channels", size[3]),
       Attr::of_int("group_output_channels", size[0] / groups), Attr::of_int("groups", groups),
       Attr::of_int("adjustment_height", adjustment[h]),
       Attr::of_int("adjustment_width", adjustment[w])});
}

// `count` planes of [batch, depth, plane] from `start` on, with zeros for those outside it.
ValueId planes_from(Rewriter& r, ValueId x, int64_t start, int64_t count) {
  const int64_t depth = r[x].shape[1];
  const int64_t before = std::max<int64_t>(-start, 0);
  const int64_t after = std::max<int64_t>(start + count - depth, 0);
  const int64_t inside = count - before - after;
  if (inside > 0) x = slice(r, x, 1, start + before, inside);
  if (inside == count) return x;
  x = pad(r, x, {0, before, 0}, {0, after, 0});
  return inside > 0 ? x : slice(r, x, 1, start + before, count);
}

ValueId Convolution::of_volumes(Rewriter& r, ValueId volumes, ValueId weight, ValueId bias) const {
  const Ints in = r[volumes].shape;
  const Ints size = r[weight].shape;
  const int64_t batch = in[0];
  const int64_t step = stride[0];
  const int64_t reach = dilation[0] * (size[2] - 1) + 1 - 2 * padding[0];
  require(step > 0, kOddArguments);
  require(!r[volumes].dynamic, kSizeVaries);
  const int64_t depth =
      transposed ? (in[1] - 1) * step + reach + adjustment[0] : (in[1] - reach) / step + 1;
  // Makes runs of `from` planes into runs of `to`, by dropping the later ones or adding zeros.
  const auto respace = [&](ValueId x, int64_t from, int64_t to) {
    const Ints s = r[x].shape;
    const ValueId runs = reshape(r, x, {batch * s[1] / from, from, s[2]});
    return reshape(r, planes_from(r, runs, 0, to), {batch, s[1] / from * to, s[2]});
  };
  ValueId sum = kNoValue;
  for (int64_t tap = 0; tap < size[2]; ++tap) {
    const int64_t offset = tap * dilation[0] - padding[0];
    ValueId x = reshape(r, volumes, {batch, in[1], in[2] * in[3] * in[4]});
    if (!transposed) x = respace(planes_from(r, x, offset, depth * step), step, 1);
    const int64_t planes = r[x].shape[1];
    x = of_images(r, reshape(r, x, {batch * planes, in[2], in[3], in[4]}),
                  reshape(r, slice(r, weight, 2, tap, 1), {size[0], size[1], size[3], size[4]}),
                  tap == 0 && !transposed ? bias : kNoValue);
    const Ints out = r[x].shape;
    if (transposed) {
      x = respace(reshape(r, x, {batch, planes, out[1] * out[2] * out[3]}), 1, step);
      x = reshape(r, planes_from(r, x, -offset, depth), {batch * depth, out[1], out[2], out[3]});
    }
    sum = tap == 0 ? x : binary(r, Xnn::Add, sum, x);
  }
  if (transposed && bias != kNoValue) sum = binary(r, Xnn::Add, sum, bias);
  const Ints out = r[sum].shape;
  return reshape(r, sum, {batch, depth, out[1], out[2], out[3]});
}

void lower_convolution(Rewriter& r, const Op& op) {
  const auto kernel = as<ConvolutionKernel>(op);
  if (!kernel) return;
  require_safe_floats(r, op);
  const size_t axes = r[kernel->input()].rank() - 2;
  const bool transposed = kernel->is_transposed();
  require(axes >= 1 && axes <= 3 && kernel->groups() > 0 && r[kernel->weight()].rank() == axes + 2,
          kOddArguments);
  // A weight that the inputs make, as in StyleGAN or a tracker, is new on each call anyway.
  require(r[kernel->weight()].is_constant() ||
              (r[r.flow().root(kernel->weight())].storage != Storage::External &&
               !r.flow().is_input_independent(kernel->weight())),
          kNotStored);
  const Convolution convolution{transposed,
                                kernel->groups(),
                                per_axis(kernel->stride(), axes, 1),
                                per_axis(kernel->padding(), axes, 0),
                                per_axis(kernel->dilation(), axes, 1),
                                transposed ? per_axis(kernel->output_padding(), axes, 0) : Ints(3)};
  const ValueId bias = kernel->bias();
  const ValueId stored_bias = bias != kNoValue && r[bias].is_constant() ? bias : kNoValue;
  const ValueId weight = logical(r, kernel->weight());
  Ints channels_last = identity_order(axes + 2);
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());

  // Transposing before the reshape keeps a dynamic length on an axis of its own.
  ValueId x = transpose(r, logical(r, kernel->input()), channels_last);
  const Ints in = r[x].shape;
  if (axes == 1) x = reshape(r, x, {in[0], 1, in[1], in[2]});
  x = axes == 3 ? convolution.of_volumes(r, x, weight, stored_bias)
                : convolution.of_images(r, x, as_images(r, weight), stored_bias);
  if (bias != stored_bias) x = binary(r, Xnn::Add, x, bias);
  const Ints out = r[x].shape;
  if (axes == 1) x = reshape(r, x, {out[0], out[2], out[3]});
  replace_kernel(r, op, transpose(r, x, inverse_of(channels_last)));
}

}  // namespace

const Pass kConvolutions = {.info = {.name = "convolutions",
                                     .description = "convolutions handed to XNNPACK",
                                     .phase = Phase::Lower,
                                     .exactness = Exactness::Rounding,
                                     .repairs = "undelegated-op"},
                            .body = lower_convolution};

}  // namespace modelwhy::passes
