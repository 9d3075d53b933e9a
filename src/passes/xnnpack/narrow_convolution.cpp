// XNNPACK computes output channels a tile at a time, so a layer with one or three of them, such as
// the last of a vocoder or an upscaler, leaves most lanes idle. A wider filter with n times the
// stride computes n neighbouring pixels as channels, which fills them.

#include "base/divide.h"
#include "cost/slow_paths.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/filters.h"

namespace modelwhy::passes {
namespace {

// The rewrite must gain with AVX's tile, and must not lose with NEON's.
constexpr int64_t kNeonTile = 8;
constexpr double kLeastGain = 1.3;
constexpr int64_t kLeastPixels = 256;  // fewer would not keep the threads busy

// Taps times tiles, for each output.
double cost_of(const Window& window, int64_t channels, int64_t block, int64_t tile) {
  const int64_t tiles = divide_up(block * channels, tile);
  return static_cast<double>(tiles * (window.taps + (block - 1) * window.stride)) /
         static_cast<double>(block);
}

int64_t best_block(const Window& window, int64_t channels, int64_t length) {
  int64_t best = 1;
  double least = cost_of(window, channels, 1, kChannelTile) / kLeastGain;
  for (int64_t block = 2; block * channels <= kChannelTile; ++block) {
    const double cost = cost_of(window, channels, block, kChannelTile);
    if (length % block != 0 || cost >= least ||
        cost_of(window, channels, block, kNeonTile) > cost_of(window, channels, 1, kNeonTile))
      continue;
    best = block;
    least = cost;
  }
  return best;
}

void widen_convolution(Rewriter& r, const Op& op) {
  const auto layer = float_convolution(r, op, Xnn::Conv2d);
  if (!layer || ConvolutionOp{op}.groups() != 1) return;
  const Ints shape = r[op.result()].shape;
  const size_t axis = shape[2] > 1 ? 2 : 1;  // the one along which outputs follow each other
  Window window = ConvolutionOp{op}.window(axis);
  const int64_t block = best_block(window, shape[3], shape[axis]);
  if (block == 1) return;
  require(window.dilation == 1, "its filter is dilated");
  require(r.is_fixed(op.result(), axis), kSizeVaries);
  require(shape[1] * shape[2] >= kLeastPixels, kNoGain);
  require(r.numerics().may_pad_with_zeros(op), kSpreadsNan);

  Phases phases(block);
  window.taps += (block - 1) * window.stride;
  for (int64_t phase = 0; phase < block; ++phase) {
    for (int64_t tap = 0; tap < window.taps; ++tap)
      phases[phase].push_back(tap - phase * window.stride);
  }
  window.stride *= block;
  Op wide = op;
  set_window(wide, axis, window);
  const Phases across = one_phase(ConvolutionOp{op}.window(3 - axis).taps);
  r.replace(reshape(r,
                    axis == 1 ? convolve_in_phases(r, *layer, wide, phases, across)
                              : convolve_in_phases(r, *layer, wide, across, phases),
                    shape));
}

}  // namespace

const Pass kNarrowConvolutions = {.info = {.name = "narrow-convolutions",
                                           .description = "convolutions with few channels widened",
                                           .phase = Phase::Target,
                                           .exactness = Exactness::Rounding,
                                           .repairs = "slow-node"},
                                  .body = widen_convolution,
                                  .keeps_type = true};

}  // namespace modelwhy::passes
