// XNNPACK's depthwise kernels take up to 25 taps. A larger filter, such as ConvNeXt's 7x7, runs as
// one tiny matrix product for each channel, about ten times slower. Every n-th tap is a dilated
// filter that does fit, and the results of those add up to the whole.

#include <algorithm>

#include "base/divide.h"
#include "cost/slow_paths.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"

namespace modelwhy::passes {
namespace {

// Into how many parts to deal the rows and the columns, for the fewest nodes.
std::pair<int64_t, int64_t> parts_for(int64_t height, int64_t width) {
  std::pair best = {height, width};
  for (int64_t rows = 1; rows <= height; ++rows) {
    const int64_t most_columns = kMostDepthwiseTaps / divide_up(height, rows);
    if (most_columns == 0) continue;
    const int64_t columns = divide_up(width, most_columns);
    if (rows * columns <= best.first * best.second) best = {rows, columns};
  }
  return best;
}

// Keeps taps `first`, `first + step` and so on. Padding that would be negative is cut off.
void thin_out(Rewriter& r, Op& node, Layer& layer, size_t axis, int64_t first, int64_t step) {
  Window window = ConvolutionOp{node}.window(axis);
  Ints taps;
  for (int64_t tap = first; tap < window.taps; tap += step) taps.push_back(tap);
  layer.weight = gather(r, layer.weight, axis, taps);
  const int64_t before = window.before - first * window.dilation;
  const int64_t after = window.after - (window.taps - 1 - taps.back()) * window.dilation;
  if (before < 0 || after < 0) {
    const int64_t start = std::max<int64_t>(-before, 0);
    layer.input = slice(r, layer.input, axis, start,
                        r[layer.input].shape[axis] + std::min<int64_t>(after, 0) - start);
  }
  window = {std::ssize(taps), window.stride, window.dilation * step, std::max<int64_t>(before, 0),
            std::max<int64_t>(after, 0)};
  set_window(node, axis, window);
}

void split_depthwise(Rewriter& r, const Op& op) {
  const auto whole =
      float_convolution(r, op, op.is(Xnn::Conv2d) ? Xnn::Conv2d : Xnn::DepthwiseConv2d);
  if (!whole) return;
  const Ints filter = r[whole->weight].shape;
  const auto path = slow_path_of(r.graph(), op);
  if (!path || path->cause != SlowPath::Cause::LargeDepthwise) return;

  const auto [rows, columns] = parts_for(filter[1], filter[2]);
  ValueId sum = kNoValue;
  for (int64_t part = 0; part < rows * columns; ++part) {
    Op node = op;
    set_clamp(node, std::nullopt);
    Layer layer = *whole;
    layer.op = &node;
    if (part > 0) layer.bias = kNoValue;
    thin_out(r, node, layer, 1, part / columns, rows);
    thin_out(r, node, layer, 2, part % columns, columns);
    sum = part == 0 ? layer.emit(r) : binary(r, Xnn::Add, sum, layer.emit(r));
  }
  r.replace(typed_as(r, clamp_like(r, sum, op), op.result()));
}

}  // namespace

const Pass kLargeDepthwise = {
    .info = {.name = "large-depthwise",
             .description = "large depthwise filters split to fit XNNPACK's kernels",
             .phase = Phase::Target,
             .exactness = Exactness::Rounding,
             .repairs = "slow-node"},
    .body = split_depthwise,
    .keeps_type = true};

}  // namespace modelwhy::passes
