// A model that ends in a bilinear upsampling, as for segmentation or depth, transposes its largest
// tensor to put the channels first. Resized along the width only, the tensor is still small enough
// to transpose. Its rows are then the vectors of a second resize, along the height. They serve so
// too where the channels stay last, and are too few to fill a vector.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastGrowthInHeight = 3;  // on x86, 2 lost a tenth and 4 gained half
constexpr int64_t kLeastResizedWidth = 16;   // a vector
constexpr int64_t kMostChannelsResized = 4;

bool puts_channels_first(const Rewriter& r, const Op& op) {
  const auto swap = as<TransposeOp>(op);
  return swap && swap->order() == Ints{0, 3, 1, 2} && r.flow().has_one_use(op.operand());
}

// The op itself if it resizes a few channels, or the resize whose channels it puts first.
const Op* resize_to_split(const Rewriter& r, const Op& op) {
  if (op.is(Xnn::StaticResizeBilinear2D)) {
    const auto is_split_later = [&](OpId id) { return puts_channels_first(r, r.graph().ops[id]); };
    return r[op.result()].shape[3] <= kMostChannelsResized &&
                   std::ranges::none_of(r.flow().consumers(op.result()), is_split_later)
               ? &op
               : nullptr;
  }
  const Op* source = puts_channels_first(r, op) ? r.flow().defining_op(op.operand()) : nullptr;
  return source != nullptr && source->is(Xnn::StaticResizeBilinear2D) ? source : nullptr;
}

ValueId resized(Rewriter& r, Op resize, ValueId x, int64_t height, int64_t width) {
  set_result_shape(resize, {r[x].shape[0], height, width, r[x].shape[3]});
  return rebuilt(r, resize, {x});
}

void split_resize(Rewriter& r, const Op& op) {
  const Op* resize = resize_to_split(r, op);
  if (resize == nullptr) return;
  const ValueId x = resize->operand();
  const Ints from = r[x].shape;
  const Ints to = r[resize->result()].shape;
  if (!is_plain_f32(r[x]) || r[x].dynamic || r[x].elements() == 0 ||
      to[1] < kLeastGrowthInHeight * from[1] || to[2] < kLeastResizedWidth)
    return;
  // Along an axis that stays, the kernel still subtracts each element from itself.
  require(!r.numerics().contents(x).may_hold_filler(), kHoldsFiller);
  const ValueId wide =
      resized(r, *resize, reshape(r, x, {from[0] * from[1], 1, from[2], from[3]}), 1, to[2]);
  ValueId rows = kNoValue;
  if (resize == &op) {
    rows = reshape(r, wide, {from[0], from[1], 1, to[2] * from[3]});
  } else {
    const ValueId planes =
        transpose(r, reshape(r, wide, {from[0], from[1], to[2], from[3]}), {0, 3, 1, 2});
    rows = reshape(r, planes, {from[0] * from[3], from[1], 1, to[2]});
  }
  const ValueId tall = resized(r, *resize, rows, to[1], 1);
  r.replace(reshape(r, tall, r[op.result()].shape));
}

}  // namespace

const Pass kSplitResize = {.info = {.name = "split-resize",
                                    .description = "upsamplings done one axis at a time",
                                    .phase = Phase::Target,
                                    .exactness = Exactness::Rounding},
                           .body = split_resize,
                           .gains_little = true};

}  // namespace modelwhy::passes
