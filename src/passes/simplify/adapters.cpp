// A low-rank adapter, as LoRA trains, adds two thin layers to a wide one. Their product joins the
// wide one's weights.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"
#include "rewrite/weights.h"

namespace modelwhy::passes {
namespace {

std::optional<Layer> private_matmul(const Rewriter& r, ValueId result) {
  const auto layer = Layer::of(r, r.flow().defining_op(result));
  return layer && layer->op->kind == Kind::Linear && r.flow().has_one_use(result) &&
                 !clamp_of(*layer->op) && layer->has_trained_floats(r)
             ? layer
             : std::nullopt;
}

void merge_adapter(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Add)) return;
  for (const auto& [own, other] : BinaryOp{op}.both_ways()) {
    auto wide = private_matmul(r, own);
    const auto up = wide ? private_matmul(r, other) : std::nullopt;
    const auto down = up ? private_matmul(r, up->input) : std::nullopt;
    if (!wide || !up || !down || down->input != wide->input || down->bias != kNoValue ||
        !r[own].same_type(r[other]) ||
        r[wide->weight].elements() * width_of(r[up->input]) > kMostProductsToMerge)
      continue;
    require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);
    wide->weight =
        binary(r, Xnn::Add, wide->matrix(r), matrix_product(r, up->matrix(r), down->matrix(r)));
    if (up->bias != kNoValue) wide->add_to_bias(r, up->bias);
    return r.replace(clamp_like(r, wide->emit(r), op));
  }
}

}  // namespace

const Pass kAdapters = {.info = {.name = "adapters",
                                 .description = "low-rank adapters merged into their layers",
                                 .phase = Phase::Simplify,
                                 .exactness = Exactness::Rounding},
                        .body = merge_adapter,
                        .gains_little = true};

}  // namespace modelwhy::passes
