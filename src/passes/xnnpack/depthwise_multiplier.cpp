// XNNPACK's depthwise kernels make one channel of each. A filter that makes two runs as a tiny
// matrix product for each channel, with most lanes idle. It is two plain depthwise filters, whose
// results are interleaved.

#include "cost/slow_paths.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMultiplier = 2;  // with more, NEON's tile of 8 is half full
constexpr int64_t kLeastTapsToRepayCopies = 9;

void split_multiplier(Rewriter& r, const Op& op) {
  const auto conv = r[op.result()].dynamic ? std::nullopt : Filtering::of_any(r, &op);
  if (!conv) return;
  const Ints filter = r[conv->filter].shape;
  if (filter[3] != 1 || conv->groups < kChannelTile || filter[0] != kMultiplier * conv->groups ||
      filter[1] * filter[2] < kLeastTapsToRepayCopies || r.options().narrows_later)
    return;
  std::vector<ValueId> parts;
  for (int64_t first = 0; first < kMultiplier; ++first) {
    Ints channels = identity_order(conv->groups);
    for (int64_t& channel : channels) channel = channel * kMultiplier + first;
    Filtering part = *conv;
    part.filter = gather(r, conv->filter, 0, channels);
    if (part.bias != kNoValue) part.bias = gather(r, conv->bias, 0, channels);
    parts.push_back(part.emit(r));
  }
  const Ints shape = r[op.result()].shape;
  const ValueId joined = reshape(r, concat(r, parts, 3),
                                 {element_count(shape) / filter[0], kMultiplier, conv->groups});
  r.replace(reshape(r, swap_axes(r, joined, 1, 2), shape));
}

}  // namespace

const Pass kDepthwiseMultiplier = {
    .info = {.name = "depthwise-multiplier",
             .description = "depthwise filters that double their channels split in two",
             .phase = Phase::Target,
             .exactness = Exactness::Rounding},
    .body = split_multiplier,
    .gains_little = true};

}  // namespace modelwhy::passes
