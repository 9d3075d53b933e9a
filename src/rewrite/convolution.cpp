#include "rewrite/convolution.h"

#include <algorithm>
#include <numeric>

#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

// XNNPACK's depthwise kernels take 3, 4, 9 or 25 taps, and cost as many.
constexpr int64_t kMostQuickTaps = 9;

ValueId convolution_node(Rewriter& r, Xnn type, const Filtering& conv, int64_t in, int64_t out) {
  Op op =
      executorch::xnn_op(type, {},
                         {Attr::of_int("groups", conv.groups), Attr::of_int("adjustment_height", 0),
                          Attr::of_int("adjustment_width", 0)});
  ConvolutionOp::set_input_channels(op, in);
  ConvolutionOp::set_output_channels(op, out);
  for (const size_t axis : {1, 2}) set_window(op, axis, conv.window(axis));
  set_clamp(op, conv.clamp);
  std::vector inputs = {conv.input, conv.filter, conv.bias};
  std::erase(inputs, kNoValue);
  return node(r, type, inputs, op.attrs);
}

std::optional<Filtering> filtering_of(const Rewriter& r, const Op& op, Xnn type) {
  const auto layer = float_convolution(r, op, type);
  if (!layer || !layer->owns_weight(r) || !r.is_fixed(layer->input, 0) ||
      std::ranges::any_of(op.inputs, [&](ValueId input) { return r[input].dtype != DType::F32; }))
    return {};
  const ConvolutionOp node{op};
  return Filtering{
      layer->input, layer->weight, layer->bias, node.groups(), {node.window(1), node.window(2)},
      clamp_of(op)};
}

}  // namespace

std::optional<Filtering> Filtering::of(const Rewriter& r, const Op& op) {
  return filtering_of(r, op, Xnn::Conv2d);
}

std::optional<Filtering> Filtering::of_any(Rewriter& r, const Op* op) {
  if (op == nullptr) return {};
  auto conv = filtering_of(r, *op, Xnn::DepthwiseConv2d);
  if (!conv) return of(r, *op);
  conv->groups = r[conv->input].shape[3];
  conv->filter = swap_axes(r, conv->filter, 0, 3);
  return conv;
}

int64_t Filtering::length(const Rewriter& r, size_t axis) const {
  const Window& w = window(axis);
  const int64_t span = (w.taps - 1) * w.dilation + 1;
  return std::max<int64_t>(r[input].shape[axis] + w.before + w.after - span, 0) / w.stride + 1;
}

void Filtering::drop_unread(Rewriter& r) {
  for (const size_t axis : {1, 2}) {
    Window& w = window(axis);
    const int64_t read =
        (length(r, axis) - 1) * w.stride + (w.taps - 1) * w.dilation + 1 - w.before;
    if (!r.is_fixed(input, axis) || read >= r[input].shape[axis]) continue;
    input = slice(r, input, axis, 0, read);
    w.after = 0;
  }
}

ValueId Filtering::emit(Rewriter& r) const {
  return convolution_node(r, Xnn::Conv2d, *this, r[filter].shape[3], r[filter].shape[0] / groups);
}

ValueId filtered(Rewriter& r, ValueId x, size_t axis, const std::map<int64_t, double>& taps,
                 int64_t stride, int64_t count) {
  const auto window_from = [&](int64_t start) {
    int64_t step = 0;
    for (const auto& [offset, factor] : taps) step = std::gcd(step, offset - start);
    step = std::max<int64_t>(step, 1);
    return Window{(taps.rbegin()->first - start) / step + 1, stride, step};
  };
  // A window cannot begin inside its input, so it begins with zeros, or the input is cut.
  int64_t start = std::min<int64_t>(taps.begin()->first, 0);
  if (window_from(start).taps > kMostQuickTaps && taps.begin()->first < r[x].shape[axis])
    start = taps.begin()->first;
  Window window = window_from(start);
  window.before = std::max<int64_t>(-start, 0);
  window.after =
      std::max<int64_t>((count - 1) * stride + taps.rbegin()->first + 1 - r[x].shape[axis], 0);
  if (start > 0) x = slice(r, x, axis, start, r[x].shape[axis] - start);

  const int64_t channels = r[x].shape[3];
  std::vector<double> factors(window.taps * channels);
  for (const auto& [offset, factor] : taps)
    std::fill_n(factors.begin() + (offset - start) / window.dilation * channels, channels, factor);
  Ints shape = {1, 1, 1, channels};
  shape[axis] = window.taps;
  Filtering each{.input = x, .filter = constant(r, DType::F32, shape, factors), .groups = channels};
  each.window(axis) = window;
  return slice(r, convolution_node(r, Xnn::DepthwiseConv2d, each, 1, 1), axis, 0, count);
}

ValueId clamped_sum(Rewriter& r, const std::vector<ValueId>& terms,
                    const std::optional<Bounds>& bounds) {
  ValueId sum = terms.at(0);
  if (terms.size() == 1) return bounds ? clamp(r, sum, bounds->low, bounds->high) : sum;
  for (size_t i = 1; i < terms.size(); ++i) {
    Op add;
    if (i + 1 == terms.size()) set_clamp(add, bounds);
    sum = node(r, Xnn::Add, {sum, terms[i]}, add.attrs);
  }
  return sum;
}

}  // namespace modelwhy::passes
