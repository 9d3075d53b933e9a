// A convolution is a matmul of each window's pixels, once they are copied side by side. That wins
// where XNNPACK's matmul kernel is much faster than its convolution kernel, as with AVX2.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/choices.h"
#include "rewrite/convolution.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostTapsCopied = 16;  // along an axis. Each is a node

ValueId taps_as_channels(Rewriter& r, ValueId x, size_t axis, const Window& window,
                         int64_t length) {
  if (window.taps == 1 && window.stride == 1 && window.before + window.after == 0) return x;
  std::vector<ValueId> taps;
  for (int64_t tap = 0; tap < window.taps; ++tap)
    taps.push_back(
        filtered(r, x, axis, {{tap * window.dilation - window.before, 1}}, window.stride, length));
  return concat(r, taps, 3);
}

void convolve_by_matmul(Rewriter& r, const Op& op) {
  auto conv = Filtering::of(r, op);
  if (!conv || conv->groups != 1 || !r.is_fixed(conv->input, 1) || !r.is_fixed(conv->input, 2))
    return;
  const Ints filter = r[conv->filter].shape;
  // A tap is copied by a filter that begins with a zero, through which a skipped pixel would be
  // read.
  const auto skips_pixels = [](const Window& w) {
    return w.stride > 1 && (w.dilation > 1 || w.taps < w.stride);
  };
  if (std::ranges::any_of(conv->windows, skips_pixels) || filter[1] * filter[2] == 1 ||
      std::max(filter[1], filter[2]) > kMostTapsCopied)
    return;
  // This was asked when the form was offered. By now, other forms have added crops that hide
  // nothing.
  if (r.options().plan.empty() && !r.numerics().may_pad_with_zeros(op)) return;
  if (!choose(r, {&op}, describe_convolution(op), {{"matmul"}})) return;
  conv->drop_unread(r);
  for (const size_t axis : {2, 1})
    conv->input =
        taps_as_channels(r, conv->input, axis, conv->window(axis), r[op.result()].shape[axis]);
  conv->filter = reshape(r, conv->filter, {filter[0], 1, 1, filter[1] * filter[2] * filter[3]});
  conv->windows = {};
  r.replace(conv->emit(r));
}

}  // namespace

const Pass kAsMatMul = {.info = {.name = "as-matmul",
                                 .description = "convolutions turned into matmuls",
                                 .phase = Phase::Choose,
                                 .exactness = Exactness::Rounding},
                        .body = convolve_by_matmul,
                        .gains_little = true};

}  // namespace modelwhy::passes
