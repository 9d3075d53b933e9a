// XNNPACK multiplies 5 to 7 rows at a time, and pays in full for a last tile that is partly empty:
// with AVX-512, 32 rows cost as much as 35. With the weights as the left factor, those rows become
// columns, which it takes 8 to 32 at a time. The weights are then not packed at load either.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/choices.h"
#include "rewrite/convolution.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kNarrowestTile = 8;
// Beyond these, turning the result around costs more than an empty tile.
constexpr int64_t kMostRowsTurned = 128;
constexpr int64_t kLeastTermsTurned = 256;

void put_weights_first(Rewriter& r, const Op& op) {
  const auto layer = op.is(Xnn::FullyConnected) ? Layer::of(r, &op) : std::nullopt;
  if (!layer || !layer->owns_weight(r) || r[layer->input].dynamic ||
      !std::ranges::all_of(op.inputs, [&](ValueId input) { return is_plain_f32(r[input]); }))
    return;
  const int64_t terms = width_of(r[layer->input]);
  const int64_t channels = width_of(r[op.result()]);
  if (std::min(terms, channels) < kLeastTermsTurned) return;
  const int64_t rows = r[layer->input].elements() / terms;
  if (rows == 0 || rows % kNarrowestTile != 0 || rows > kMostRowsTurned ||
      !choose(r, {&op}, "linear", {{"weights first"}}))
    return;
  // Its chains of terms are the layer's own, so they may be longer than `node` allows.
  Op product = executorch::xnn_op(Xnn::BatchMatrixMultiply,
                                  {reshape(r, layer->matrix(r), {1, channels, terms}),
                                   reshape(r, layer->input, {1, rows, terms})},
                                  {});
  set_weight_transposed(product, true);
  const ValueId turned = r.emit(product, {.dtype = DType::F32, .shape = {1, channels, rows}});
  std::vector sum = {reshape(r, swap_axes(r, turned, 1, 2), r[op.result()].shape)};
  if (layer->bias != kNoValue) sum.push_back(layer->bias);
  r.replace(clamped_sum(r, sum, clamp_of(op)));
}

}  // namespace

const Pass kWeightsFirst = {
    .info = {.name = "weights-first",
             .description = "layers multiplied with the weights on the left",
             .phase = Phase::Choose,
             .exactness = Exactness::Rounding},
    .body = put_weights_first,
    .gains_little = true};

}  // namespace modelwhy::passes
