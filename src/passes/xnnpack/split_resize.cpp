// A model that ends in a bilinear upsampling, as for segmentation or depth, transposes its largest
// tensor to put the channels first. Resized along the width only, the tensor is still small enough
// to transpose. Its rows are then the vectors of a second resize, along the height.

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastGrowthInHeight = 3;  // on x86, 2 lost a tenth and 4 gained half
constexpr int64_t kLeastResizedWidth = 16;   // a vector

// The resize whose result the op gives with the channels first. One channel is so already.
const Op* resize_with_channels_first(const Rewriter& r, const Op& op) {
  if (op.is(Xnn::StaticResizeBilinear2D)) return r[op.result()].shape[3] == 1 ? &op : nullptr;
  const auto swap = as<TransposeOp>(op);
  if (!swap || swap->order() != Ints{0, 3, 1, 2} || !r.flow().has_one_use(op.operand()))
    return nullptr;
  const Op* source = r.flow().defining_op(op.operand());
  return source != nullptr && source->is(Xnn::StaticResizeBilinear2D) ? source : nullptr;
}

ValueId resized(Rewriter& r, Op resize, ValueId x, int64_t height, int64_t width) {
  set_result_shape(resize, {r[x].shape[0], height, width, r[x].shape[3]});
  return rebuilt(r, resize, {x});
}

void split_resize(Rewriter& r, const Op& op) {
  const Op* resize = resize_with_channels_first(r, op);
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
  const ValueId planes =
      transpose(r, reshape(r, wide, {from[0], from[1], to[2], from[3]}), {0, 3, 1, 2});
  const ValueId tall =
      resized(r, *resize, reshape(r, planes, {from[0] * from[3], from[1], 1, to[2]}), to[1], 1);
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
