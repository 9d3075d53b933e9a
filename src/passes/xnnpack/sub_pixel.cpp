// XNNPACK runs a transposed convolution as if zeros stood between its input pixels, so with stride
// s only one multiplication in s, or s * s, counts. Each position within a stride is an ordinary
// convolution by every s-th tap, and one node can compute them all as channels.

#include "base/divide.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"

namespace modelwhy::passes {
namespace {

// The new filter has at least a tap for each step of the stride. Past this, it is mostly zeros.
constexpr int64_t kMostStepsPerTap = 4;

struct AxisPlan {
  Window window;
  Phases phases;
  int64_t skipped = 0;  // outputs of the first block that lie in the padding
};

// Before the padding is cut off, output s * q + a is the sum over m of tap s * m + a times
// input q - m.
AxisPlan plan_axis(const Rewriter& r, const Op& op, size_t axis) {
  const Window old = ConvolutionOp{op}.window(axis);
  const int64_t size = r[op.result()].shape[axis];
  require(old.dilation == 1 && old.stride <= kMostStepsPerTap * old.taps,
          "its filter is dilated, or much shorter than its stride");

  // Zeros before the filter make the output begin with a block, which spares a copy. A length
  // that varies cannot be cut at all.
  int64_t zeros = (old.stride - old.before % old.stride) % old.stride;
  const bool is_fixed = r.is_fixed(op.operand(), axis);
  require(is_fixed || size % old.stride == 0, kSizeVaries);
  if (is_fixed && divide_up(old.taps + zeros, old.stride) > divide_up(old.taps, old.stride))
    zeros = 0;
  const int64_t start = old.before + zeros;
  const int64_t taps = divide_up(old.taps + zeros, old.stride);

  AxisPlan plan{{.taps = taps,
                 .before = taps - 1 - start / old.stride,
                 .after = divide_up(start + size, old.stride) - r[op.operand()].shape[axis]},
                Phases(old.stride),
                start % old.stride};
  for (int64_t phase = 0; phase < old.stride; ++phase) {
    for (int64_t m = taps - 1; m >= 0; --m)
      plan.phases[phase].push_back(old.stride * m + phase - zeros);
  }
  return plan;
}

void use_sub_pixel_convolution(Rewriter& r, const Op& op) {
  const auto layer = float_convolution(r, op, Xnn::ConvTranspose2d);
  if (!layer || ConvolutionOp{op}.groups() != 1) return;
  const AxisPlan rows = plan_axis(r, op, 1);
  const AxisPlan columns = plan_axis(r, op, 2);
  const int64_t height = std::ssize(rows.phases);
  const int64_t width = std::ssize(columns.phases);
  if (height * width == 1) return;
  const Ints& filter = r[layer->weight].shape;
  const bool gains_zeros =
      height * rows.window.taps > filter[1] || width * columns.window.taps > filter[2];
  require(!gains_zeros || r.numerics().may_pad_with_zeros(op), kSpreadsNan);

  Op plain = ConvolutionOp{op}.retyped(Xnn::Conv2d);
  set_window(plain, 1, rows.window);
  set_window(plain, 2, columns.window);
  ValueId x = convolve_in_phases(r, *layer, plain, rows.phases, columns.phases);

  const Ints blocks = r[x].shape;
  const Ints wanted = r[op.result()].shape;
  if (height > 1 && blocks[2] > 1) {
    x = reshape(r, x, {blocks[0] * blocks[1], blocks[2], height, width * wanted[3]});
    x = swap_axes(r, x, 1, 2);
  }
  x = reshape(r, x, {blocks[0], blocks[1] * height, blocks[2] * width, wanted[3]});
  r.replace(crop(r, x, {0, rows.skipped, columns.skipped, 0}, wanted));
}

}  // namespace

const Pass kSubPixel = {.info = {.name = "sub-pixel",
                                 .description = "transposed convolutions freed from their zeros",
                                 .phase = Phase::Target,
                                 .exactness = Exactness::Rounding,
                                 .repairs = "slow-node"},
                        .body = use_sub_pixel_convolution,
                        .keeps_type = true};

}  // namespace modelwhy::passes
