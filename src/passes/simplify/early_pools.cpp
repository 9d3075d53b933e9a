// A 1x1 convolution mixes channels and an average mixes pixels, so their order is free. The
// average goes first where that leaves the convolution much less to do, as in DenseNet.

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

void pool_first(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::AvgPooling2d, Xnn::GlobalAvgPooling2d) || clamp_of(op)) return;
  const Value& large = r[op.operand()];
  auto layer = Layer::of(r, r.flow().defining_op(op.operand()));
  if (!layer || !is_pointwise(*layer->op) || clamp_of(*layer->op) ||
      !r.flow().has_one_use(op.operand()) || large.dynamic || large.elements() == 0 ||
      large.rank() != r[op.result()].rank() || r[op.result()].dtype != DType::F32 ||
      !layer->has_trained_floats(r))
    return;
  const int64_t saved =
      (large.elements() - r[op.result()].elements()) * r[layer->input].shape.back();
  if (saved <= kProductsPerElement * (r[layer->input].elements() - large.elements()) || saved <= 0)
    return;
  require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);
  layer->input = rebuilt(r, op, {layer->input});
  r.replace(layer->emit(r));
}

}  // namespace

const Pass kEarlyPools = {.info = {.name = "early-pools",
                                   .description = "averages moved before a 1x1 convolution",
                                   .phase = Phase::Simplify,
                                   .exactness = Exactness::Rounding},
                          .body = pool_first,
                          .gains_little = true};

}  // namespace modelwhy::passes
