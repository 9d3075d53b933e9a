// At stride s, each of s neighbouring outputs of a transposed convolution is a plain convolution of
// the input, with every s-th tap. So one gives them all as channels, which are then interleaved.

#include <algorithm>

#include "base/divide.h"
#include "cost/coreml/support.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kWidestStride = 8;  // the largest that was recorded on an M4

// Of [in, out of a group, ...]: [out * phases, in of a group, taps...].
Value by_phases(const Value& weight, const std::vector<Window>& windows, int64_t groups) {
  Offsets offsets = plain_offsets(weight.shape);
  Ints parted = {groups, weight.shape[0] / groups, weight.shape[1]};
  Ints order = {0, 2};
  Ints tap_axes = {1};
  Ints shape = {weight.shape[1] * groups, weight.shape[0] / groups};
  for (size_t i = 0; i < windows.size(); ++i) {
    const int64_t stride = windows[i].stride;
    const int64_t taps = divide_up(windows[i].size, stride);
    Ints padded = offsets[i + 2];
    padded.resize(taps * stride, kOutside);
    offsets[i + 2].clear();
    for (int64_t tap = taps; tap-- > 0;)
      offsets[i + 2] = joined(offsets[i + 2], part_of(padded, tap * stride, (tap + 1) * stride));
    tap_axes.push_back(std::ssize(parted));
    order.push_back(std::ssize(parted) + 1);
    parted.insert(parted.end(), {taps, stride});
    shape[0] *= stride;
    shape.push_back(taps);
  }
  return constant_of(
      weight.dtype, shape,
      transposed(reshaped(picked(weight, offsets), parted), joined(order, tap_axes)).data);
}

// Moves the fastest `phases` of the channels into an axis.
ValueId interleaved(Editor& editor, ValueId x, int64_t axis, int64_t phases) {
  if (phases == 1) return x;
  Ints shape = editor.graph()[x].shape;
  const Ints parted =
      joined({shape[0], shape[1] / phases, phases}, part_of(shape, 2, std::ssize(shape)));
  Ints order = identity_order(parted.size());
  std::rotate(order.begin() + 2, order.begin() + 3, order.begin() + axis + 2);
  shape[1] /= phases;
  shape[axis] *= phases;
  return build::reshape(editor, build::transpose(editor, build::reshape(editor, x, parted), order),
                        shape);
}

}  // namespace

bool has_wide_stride(const Node& node) {
  return node.type() == "conv_transpose" && std::ranges::max(node.strides()) > kWidestStride;
}

void split_into_phases(Editor& editor, const Node& node, const AneLimits& limits) {
  if (node.type() != "conv_transpose" ||
      (!has_wide_stride(node) && !breaks_kernel_limits(node, limits)))
    return;
  build::require_fixed(node);
  const Value& weight = node.tensor("weight");
  require(weight.is_constant() && !weight.data.empty() &&
              (!node.has("bias") || node.tensor("bias").is_constant()),
          "its weight is compressed or computed");
  const std::vector<Window> windows = windows_of(node);
  require(windows.size() <= 2 && std::ranges::max(windows, {}, &Window::dilation).dilation == 1,
          "it is dilated, or has three axes");
  const int64_t phases = element_count(node.strides());
  const Ints outputs = node.output().shape;
  require(outputs[1] * phases <= limits.axis, "it would have too many channels");
  const int64_t groups = node.integer("groups", 1);

  // Enough zeros after the input that the outputs which only hold the bias exist too.
  std::vector<Window> plain;
  for (size_t i = 0; i < windows.size(); ++i) {
    const int64_t taps = divide_up(windows[i].size, windows[i].stride);
    const int64_t needed = divide_up(windows[i].before + outputs[i + 2], windows[i].stride);
    plain.push_back({taps, 1, taps - 1, std::max<int64_t>(needed - node.shape()[i + 2], 0)});
  }
  ValueId bias = kNoValue;
  if (node.has("bias")) {
    const Value each =
        stretched(reshaped(node.tensor("bias"), {outputs[1], 1}), {outputs[1], phases});
    bias = editor.constant(constant_of(each.dtype, {outputs[1] * phases}, each.data));
  }
  ValueId y = build::conv(editor, node.op().input("x"),
                          editor.constant(by_phases(weight, windows, groups)), bias, plain, groups);
  for (int64_t axis = std::ssize(outputs) - 1; axis >= 2; --axis) {
    const Window& window = windows[axis - 2];
    y = build::slice(editor, interleaved(editor, y, axis, window.stride), axis, window.before,
                     outputs[axis]);
  }
  editor.replace_with(y);
}

}  // namespace modelwhy::coreml
