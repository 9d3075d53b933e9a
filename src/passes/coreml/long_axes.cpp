// A convolution whose input is over the limit, as a waveform is, but whose result is not, runs on
// overlapping pieces. The slices are refused still, but they all come before the first piece.

#include <algorithm>

#include "base/divide.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kMostPieces = 64;

int64_t limit_of(const Ints& shape, int64_t axis, const AneLimits& limits) {
  return axis + 1 == std::ssize(shape) ? limits.width : limits.axis;
}

Ints long_axes(const Ints& shape, const AneLimits& limits) {
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > limit_of(shape, axis, limits)) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

bool fits_axes(const Ints& shape, const AneLimits& limits) {
  return long_axes(shape, limits).empty();
}

bool has_long_input(const Node& node, const AneLimits& limits) {
  if (node.type() != "conv") return false;
  const Ints axes = long_axes(node.shape(), limits);
  return axes.size() == 1 && axes[0] >= 2 && fits_axes(shape_of(node.output()), limits);
}

void convolve_in_pieces(Editor& editor, const Node& node, const AneLimits& limits) {
  if (!has_long_input(node, limits)) return;
  build::require_fixed(node);
  const Ints& shape = node.shape();
  const int64_t axis = long_axes(shape, limits)[0];
  const std::vector<Window> windows = windows_of(node);
  const Window whole = windows[axis - 2];
  const int64_t reach = (whole.size - 1) * whole.dilation + 1;
  const int64_t outputs = node.output().shape[axis];
  const int64_t most = (limit_of(shape, axis, limits) - reach) / whole.stride + 1;
  require(most > 0 && divide_up(outputs, most) <= kMostPieces &&
              std::max(whole.before, whole.after) < reach,
          "it would take too many pieces");
  const int64_t count = divide_up(outputs, most);
  std::vector<ValueId> pieces;
  std::vector<std::vector<Window>> own(count, windows);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = outputs * i / count * whole.stride - whole.before;
    const int64_t end = (outputs * (i + 1) / count - 1) * whole.stride - whole.before + reach;
    Window& window = own[i][axis - 2];
    window.before = std::max<int64_t>(-first, 0);
    window.after = std::max<int64_t>(end - shape[axis], 0);
    pieces.push_back(build::slice(editor, node.op().input("x"), axis, first + window.before,
                                  end - first - window.before - window.after));
  }
  for (int64_t i = 0; i < count; ++i) {
    pieces[i] = build::conv(editor, pieces[i], node.op().input("weight"), node.op().input("bias"),
                            own[i], node.integer("groups", 1));
  }
  editor.replace_with(build::concat(editor, pieces, axis));
}

}  // namespace modelwhy::coreml
