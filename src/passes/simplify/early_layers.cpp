// A 1x1 convolution mixes channels and a bilinear resize mixes pixels, so their order is free. The
// convolution goes first, where there are fewer pixels. After a join, it does so part by part.

#include <algorithm>
#include <utility>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/joined_input.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

const Op* private_resize(const Rewriter& r, ValueId value) {
  const Op* resize = r.flow().defining_op(value);
  return resize != nullptr && resize->is(Xnn::StaticResizeBilinear2D) &&
                 r.flow().has_one_use(value) && !r[resize->operand()].dynamic
             ? resize
             : nullptr;
}

// In multiply-adds, if a layer of so many output channels goes before the resize that makes
// `value`.
int64_t saving_before(const Rewriter& r, ValueId value, int64_t channels) {
  const Op* resize = private_resize(r, value);
  if (resize == nullptr) return 0;
  const int64_t large = r[value].elements();
  const int64_t made = large / r[value].shape[3] * channels;
  return (large - r[resize->operand()].elements()) * channels +
         (large - made) * kProductsPerElement;
}

ValueId emit_early(Rewriter& r, Filtering conv) {
  const Op* resize = private_resize(r, conv.input);
  if (resize == nullptr || saving_before(r, conv.input, r[conv.filter].shape[0]) < 0)
    return conv.emit(r);
  const bool changes_size = r[resize->operand()].shape != r[conv.input].shape;
  conv.input = resize->operand();
  const std::optional<Bounds> bounds = std::exchange(conv.clamp, std::nullopt);
  const ValueId small = conv.emit(r);
  return clamped_sum(r, {changes_size ? rebuilt(r, *resize, {small}) : small}, bounds);
}

void move_before_resize(Rewriter& r, const Op& op) {
  const auto conv = Filtering::of(r, op);
  if (!conv || !is_pointwise(op)) return;
  const Op* join = join_before(r, *conv);
  const std::vector parts = join != nullptr ? join->inputs : std::vector{conv->input};
  int64_t saving = -std::ssize(parts) * r[op.result()].elements() * kProductsPerElement;
  if (join == nullptr && !conv->clamp) saving = 0;
  for (const ValueId part : parts)
    saving += std::max<int64_t>(saving_before(r, part, r[conv->filter].shape[0]), 0);
  if (saving <= 0) return;
  require(!has_round_numbers(r[conv->filter]) && !r.numerics().needs_every_bit(op.result()),
          kLastBitsMatter);
  const auto emit = [&](const Filtering& term) { return emit_early(r, term); };
  r.replace(join != nullptr ? sum_over_parts(r, *conv, *join, emit) : emit(*conv));
}

}  // namespace

const Pass kEarlyLayers = {.info = {.name = "early-layers",
                                    .description = "1x1 convolutions moved before an upsampling",
                                    .phase = Phase::Simplify,
                                    .exactness = Exactness::Rounding},
                           .body = move_before_resize,
                           .gains_little = true};

}  // namespace modelwhy::passes
