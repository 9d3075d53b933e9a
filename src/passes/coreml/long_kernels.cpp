// A kernel of n * k taps is one of k taps over n shifted copies of the input, side by side as
// channels. It is still one sum, so nothing is rounded twice.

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

constexpr int64_t kMostCopies = 64;

// Of a weight [out, in, ...]: [out, copies * in, ...], with `taps` along `axis`.
Value regrouped(const Value& weight, int64_t axis, int64_t copies, int64_t taps) {
  const Offsets plain = plain_offsets(weight.shape);
  Offsets offsets = plain;
  // Taps past the last are zeros, so the two axes are read as one and parted afterwards.
  offsets[axis].resize(copies * taps, kOutside);
  Ints shape = weight.shape;
  shape[axis] = taps;
  shape.insert(shape.begin() + axis, copies);
  Ints order = identity_order(shape.size());
  std::rotate(order.begin() + 1, order.begin() + axis, order.begin() + axis + 1);
  Ints result = weight.shape;
  result[1] *= copies;
  result[axis] = taps;
  return constant_of(weight.dtype, result,
                     transposed(reshaped(picked(weight, offsets), shape), order).data);
}

// Within each group, the channels of one copy after another.
ValueId side_by_side(Editor& editor, std::vector<ValueId> copies, int64_t groups) {
  if (groups == 1) return build::concat(editor, copies, 1);
  Ints shape = editor.graph()[copies[0]].shape;
  Ints grouped = shape;
  grouped[0] *= groups;
  grouped[1] /= groups;
  for (ValueId& copy : copies) copy = build::reshape(editor, copy, grouped);
  shape[1] *= std::ssize(copies);
  return build::reshape(editor, build::concat(editor, copies, 1), shape);
}

}  // namespace

bool has_long_kernel(const Node& node, const AneLimits& limits) {
  return node.type() == "conv" && node.kernel().size() <= 2 && breaks_kernel_limits(node, limits);
}

void shorten_kernel(Editor& editor, const Node& node, const AneLimits& limits) {
  if (!has_long_kernel(node, limits)) return;
  build::require_fixed(node);
  Value weight = node.tensor("weight");
  require(weight.is_constant() && !weight.data.empty(), "its weight is compressed or computed");
  const Ints outputs = node.output().shape;
  const int64_t groups = node.integer("groups", 1);
  std::vector<Window> windows = windows_of(node);
  ValueId x = node.op().input("x");
  int64_t all_copies = 1;
  for (int64_t axis = 2; axis < std::ssize(outputs); ++axis) {
    Window& window = windows[axis - 2];
    // Kernels that are large on both axes take minutes to compile, from 13x13.
    constexpr int64_t kMostOnBothAxes = 8;
    const bool is_flat =
        std::ranges::min(joined(node.kernel(), Ints(2 - windows.size(), 1))) <= kMostOnBothAxes;
    const int64_t most = !is_flat                          ? kMostOnBothAxes
                         : axis + 1 == std::ssize(outputs) ? limits.conv_width
                                                           : limits.conv_height;
    if (window.size <= most) continue;
    const int64_t count = divide_up(window.size, most);
    const int64_t taps = divide_up(window.size, count);
    all_copies *= count;
    require(all_copies <= kMostCopies && weight.shape[1] * count * groups <= limits.axis,
            "its kernel is too large to fold into channels");
    const int64_t length = (outputs[axis] - 1) * window.stride + (taps - 1) * window.dilation + 1;
    const int64_t shift = taps * window.dilation;
    x = build::pad(
        editor, x, axis, window.before,
        std::max<int64_t>(
            (count - 1) * shift + length - window.before - editor.graph()[x].shape[axis], 0));
    std::vector<ValueId> copies;
    copies.reserve(count);
    for (int64_t i = 0; i < count; ++i)
      copies.push_back(build::slice(editor, x, axis, i * shift, length));
    x = side_by_side(editor, copies, groups);
    weight = regrouped(weight, axis, count, taps);
    window = {taps, window.stride, 0, 0, window.dilation};
  }
  editor.replace_with(
      build::conv(editor, x, editor.constant(weight), node.op().input("bias"), windows, groups));
}

}  // namespace modelwhy::coreml
