// On a small image, the outer taps of a long or dilated filter read mostly the zeros of its
// padding, as in DeepLab's pyramid. Taps that never reach the image go. If many others seldom do,
// each becomes a convolution of just the pixels that it reaches, and their results are added.

#include <algorithm>

#include "base/divide.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

// 3 taps on 7 pixels have 0.9, and gain nothing: such layers wait for their weights.
constexpr double kMostShareInImage = 0.88;
constexpr int64_t kLeastPixelsToPart = 64;
constexpr int64_t kMostTapsParted = 7;
constexpr int64_t kLeastReturnOnCopies = 2;

// The outputs [first, end) for which a tap reads the image.
struct TapReach {
  int64_t tap = 0;
  int64_t first = 0;
  int64_t end = 0;
};

std::vector<TapReach> reaching_taps(const Window& window, int64_t size, int64_t length) {
  std::vector<TapReach> taps;
  for (int64_t tap = 0; tap < window.taps; ++tap) {
    const int64_t offset = tap * window.dilation - window.before;
    const TapReach reach{
        tap, divide_up(std::max<int64_t>(-offset, 0), window.stride),
        std::min(divide_up(std::max<int64_t>(size - offset, 0), window.stride), length)};
    if (reach.first < reach.end) taps.push_back(reach);
  }
  return taps;
}

// Without the taps before `first` and after `last`, and the padding that only they read.
std::optional<Filtering> trimmed_to(Rewriter& r, Filtering conv, size_t axis, int64_t first,
                                    int64_t last) {
  Window& window = conv.window(axis);
  window.before -= first * window.dilation;
  window.after -= (window.taps - 1 - last) * window.dilation;
  if (window.before < 0 || window.after < 0) return {};
  window.taps = last - first + 1;
  if (window.taps == 1) window.dilation = 1;
  conv.filter = slice(r, conv.filter, axis, first, window.taps);
  return conv;
}

bool gains_by_parting(const Rewriter& r, const Op& op, const Filtering& conv, size_t axis,
                      const std::vector<TapReach>& taps) {
  const Value& result = r[op.result()];
  const int64_t all = conv.window(axis).taps * result.shape[axis];
  int64_t inside = 0;
  int64_t partial = 0;
  for (const TapReach& reach : taps) {
    inside += reach.end - reach.first;
    partial += reach.end - reach.first < result.shape[axis] ? 1 : 0;
  }
  const double share = static_cast<double>(inside) / static_cast<double>(all);
  const int64_t pixels = result.elements() / result.shape[3];
  const double saved = (1 - share) * static_cast<double>(pixels * r[conv.filter].elements());
  // A slice, a pad and a sum for each.
  const int64_t copied = partial * (r[conv.input].elements() + 2 * result.elements());
  return partial > 0 && conv.window(axis).stride == 1 && !r.options().narrows_later &&
         !result.dynamic && std::ssize(taps) <= kMostTapsParted && share <= kMostShareInImage &&
         pixels >= kLeastPixelsToPart &&
         saved >= static_cast<double>(kLeastReturnOnCopies * kProductsPerElement * copied);
}

ValueId tap_by_tap(Rewriter& r, const Filtering& conv, size_t axis,
                   const std::vector<TapReach>& taps) {
  const Window& window = conv.window(axis);
  const int64_t length = conv.length(r, axis);
  std::vector<ValueId> terms;
  ValueId bias = conv.bias;
  for (const auto& [tap, first, end] : taps) {
    const bool is_whole = end - first == length;
    Filtering part{
        slice(r, conv.input, axis, first + tap * window.dilation - window.before, end - first),
        slice(r, conv.filter, axis, tap, 1), is_whole ? std::exchange(bias, kNoValue) : kNoValue,
        conv.groups, conv.windows};
    part.window(axis) = {};
    Ints before(4);
    Ints after(4);
    before[axis] = first;
    after[axis] = length - end;
    terms.push_back(is_whole ? part.emit(r) : pad(r, part.emit(r), before, after));
  }
  if (bias != kNoValue) terms.push_back(bias);
  return clamped_sum(r, terms, conv.clamp);
}

void skip_padding_taps(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d)) return;
  for (const size_t axis : {1, 2}) {
    const Window window = ConvolutionOp{op}.window(axis);
    if (window.before + window.after == 0 || !r.is_fixed(op.operand(), axis)) continue;
    const auto conv = Filtering::of_any(r, &op);
    if (!conv || r[op.result()].elements() == 0) return;
    const std::vector<TapReach> taps =
        reaching_taps(window, r[conv->input].shape[axis], r[op.result()].shape[axis]);
    if (taps.empty()) return;
    if (taps.back().tap - taps.front().tap + 1 < window.taps) {
      if (const auto fewer = trimmed_to(r, *conv, axis, taps.front().tap, taps.back().tap))
        return r.replace(fewer->emit(r));
    }
    if (gains_by_parting(r, op, *conv, axis, taps) && !r.numerics().needs_every_bit(op.result()))
      return r.replace(tap_by_tap(r, *conv, axis, taps));
  }
}

}  // namespace

const Pass kPaddingTaps = {.info = {.name = "padding-taps",
                                    .description = "products with a filter's padding left out",
                                    .phase = Phase::Simplify,
                                    .exactness = Exactness::Rounding},
                           .body = skip_padding_taps,
                           .gains_little = true};

}  // namespace modelwhy::passes
