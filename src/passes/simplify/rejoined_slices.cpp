// A gate on some of the channels is written as: cut them apart, scale one part, and join them
// again. Those copies are slow. If the gate is spread from something small, it can be widened with
// ones there, and scale the whole tensor.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/cuts.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastSpread = 16;  // so that widening the gate costs next to nothing

// A join of all channels of `whole`, in any order, of which one part is multiplied by `gate`.
struct Regated {
  ValueId whole = kNoValue;
  ValueId gate = kNoValue;
  Cut gated;
  Ints channels;  // of the whole, in the order of the join
};

std::optional<Regated> regated(const Rewriter& r, const Op* op) {
  const auto join = as<ConcatOp>(op);
  if (!join || !is_plain_f32(r[op->result()]) || r[op->result()].dynamic ||
      join->axis() + 1 != r[op->result()].rank())
    return {};
  Regated found;
  const auto takes_channels = [&](ValueId part) -> std::optional<Cut> {
    const Op* source = r.flow().defining_op(part);
    const auto cut = cut_of(r, source);
    if (!cut || r[source->operand()].shape != r[op->result()].shape || cut->axis != join->axis() ||
        (found.whole != kNoValue && found.whole != source->operand()))
      return {};
    found.whole = source->operand();
    for (int64_t i = 0; i < cut->size; ++i) found.channels.push_back(cut->start + i);
    return cut;
  };
  for (const ValueId part : op->inputs) {
    if (takes_channels(part)) continue;
    const Op* product = r.flow().defining_op(part);
    if (found.gate != kNoValue || product == nullptr || !product->is_xnnpack() ||
        function_of(r.graph(), *product) != Xnn::Multiply || !r.flow().has_one_use(part))
      return {};
    for (const auto& [gated, gate] : BinaryOp{*product}.both_ways()) {
      const auto cut = found.gate == kNoValue ? takes_channels(gated) : std::nullopt;
      if (cut) std::tie(found.gate, found.gated) = std::tie(gate, *cut);
    }
    if (found.gate == kNoValue) return {};
  }
  Ints sorted = found.channels;
  std::ranges::sort(sorted);
  return found.gate != kNoValue && sorted == identity_order(width_of(r[op->result()]))
             ? std::optional(found)
             : std::nullopt;
}

// The gate, with ones for the other channels. It goes back through the ops that spread it.
ValueId widened_gate(Rewriter& r, const Regated& join, ValueId gate) {
  const int64_t width = width_of(r[join.whole]);
  require(is_plain_f32(r[gate]) && !r[gate].dynamic && width_of(r[gate]) == join.gated.size,
          kNoGain);
  Ints shape = r[gate].shape;
  shape.back() = width;
  if (element_count(shape) * kLeastSpread <= r[join.whole].elements()) {
    Ints before(shape.size());
    Ints after(shape.size());
    before.back() = join.gated.start;
    after.back() = width - join.gated.start - join.gated.size;
    return pad(r, gate, before, after, 1);
  }
  const Op* op = r.flow().defining_op(gate);
  require(op != nullptr && r.flow().has_one_use(gate), kNoGain);
  if (is_reshaping(*op)) return reshape(r, widened_gate(r, join, op->operand()), shape);
  const Bounds bounds = clamp_of(*op).value_or(Bounds{1, 1});
  const bool repeats =
      is_repeating(r.graph(), r.flow(), *op) && width_of(r[BinaryOp{*op}.rhs()]) == 1;
  require((repeats || op->is(Xnn::Clamp)) && bounds.low <= 1 && bounds.high >= 1, kNoGain);
  return rebuilt(r, *op, inputs_with(*op, op->operand(), widened_gate(r, join, op->operand())));
}

ValueId gated_whole(Rewriter& r, const Op& op, const Regated& join) {
  require(r.numerics().may_flush(op), kDenormalsMatter);
  return binary(r, Xnn::Multiply, join.whole, widened_gate(r, join, join.gate));
}

// Parts that were joined in another order can stay where they are, if only a layer reads them.
void gate_before_layer(Rewriter& r, const Op& op) {
  auto layer = Layer::of(r, &op);
  if (!layer || !is_plain_f32(r[layer->weight]) || !layer->owns_weight(r) ||
      !(op.is(Xnn::FullyConnected) || (op.is(Xnn::Conv2d) && ConvolutionOp{op}.groups() == 1)))
    return;
  const auto only_source = [&](ValueId value) {
    return r.flow().has_one_use(value) ? r.flow().defining_op(value) : nullptr;
  };
  const Op* source = only_source(layer->input);
  const Op* activation =
      source != nullptr && source->is_xnnpack() && source->kind == Kind::Unary ? source : nullptr;
  if (activation != nullptr) source = only_source(activation->operand());
  const auto join = regated(r, source);
  if (!join || std::ranges::is_sorted(join->channels)) return;
  require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);
  layer->input = gated_whole(r, *source, *join);
  if (activation != nullptr) layer->input = rebuilt(r, *activation, {layer->input});
  Ints places(join->channels.size());
  for (int64_t place = 0; const int64_t channel : join->channels) places[channel] = place++;
  const ValueId weight = op.kind == Kind::Linear ? layer->matrix(r) : layer->weight;
  layer->weight = gather(r, weight, r[weight].rank() - 1, places);
  r.replace(layer->emit(r));
}

void gate_in_place(Rewriter& r, const Op& op) {
  const auto join = regated(r, &op);
  if (!join) return gate_before_layer(r, op);
  if (std::ranges::is_sorted(join->channels)) r.replace(gated_whole(r, op, *join));
}

}  // namespace

const Pass kRejoinedSlices = {
    .info = {.name = "rejoined-slices",
             .description = "gates on some channels applied without cutting them out",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = gate_in_place,
    .gains_little = true};

}  // namespace modelwhy::passes
