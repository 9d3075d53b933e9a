// Constant scales and shifts next to a layer become part of its weight and bias: batch norm, layer
// scale, attention's factor, and the affine end of a norm.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "passes/pass.h"
#include "passes/simplify/scales.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

// A large weight is not rewritten to spare one small elementwise op, as in a decoder's step.
bool is_worth_rewriting(const Rewriter& r, ValueId weight, ValueId activation) {
  constexpr int64_t kSmallWeight = 1 << 18;
  constexpr int64_t kWeightsPerActivation = 512;
  return r[weight].elements() <=
         std::max(kSmallWeight, kWeightsPerActivation * r[activation].elements());
}

// Whether the constant is the same for all elements in one channel, the last axis of `moves.base`.
bool follows_channels(const Rewriter& r, const Affine& affine, const Chain& moves) {
  const Value& constant = r[affine.constant];
  if (constant.elements() == 1) return true;
  const auto layout = moves.layout(r.graph());
  const auto long_axis = std::ranges::find(constant.shape, constant.elements());
  return layout && long_axis != constant.shape.end() &&
         constant.elements() == r[moves.base].shape.back() &&
         layout->axes().at(r[affine.input].rank() - (constant.shape.end() - long_axis)) ==
             Layout::Runs{{constant.elements(), 1}};
}

double largest_of(const Value& constant) {
  double largest = 0;
  for (const double element : elements_of(constant)) {
    require(std::isfinite(element), "a constant is not finite");
    largest = std::max(largest, std::abs(element));
  }
  return largest;
}

// One number for each of `channels`.
ValueId per_channel(Rewriter& r, const Affine& affine, int64_t channels) {
  // A sum that starts from a shift rounds to its size at each step. A norm's bias is below this.
  constexpr double kLargestShift = 64;
  // Weights that are scaled by more, or all by less, might overflow or be flushed.
  constexpr double kLargestScale = 1e12;
  const ValueId amount = affine.amount(r);
  const double largest = largest_of(r[amount]);
  require(affine.scales ? largest <= kLargestScale && largest >= 1 / kLargestScale
                        : largest <= kLargestShift,
          "the constant is too large or small to fold safely");
  return binary(r, Xnn::Multiply, reshape(r, amount, {r[amount].elements()}),
                constant(r, DType::F32, {channels}, std::vector<double>(channels, 1)));
}

ValueId scaled_weight(Rewriter& r, const Layer& layer, ValueId factors) {
  const ValueId weight = layer.op->kind == Kind::Linear ? layer.matrix(r) : layer.weight;
  Ints shape(r[weight].rank(), 1);
  (layer.op->is(Xnn::DepthwiseConv2d) ? shape.back() : shape.front()) = r[factors].elements();
  return binary(r, Xnn::Multiply, weight, reshape(r, factors, shape));
}

// Round weights, such as those of a difference, give exact results until something is folded into
// them. Those of a plain sum cancel nothing.
bool must_stay_exact(const Rewriter& r, const Layer& layer, ValueId result) {
  if (!has_round_numbers(r[layer.weight])) return false;
  const bool is_plain_sum = layer.bias == kNoValue && uniform_element(r[layer.weight]);
  return !is_plain_sum || r.numerics().needs_every_bit(result);
}

void fold_into(Rewriter& r, Layer& layer, const Affine& affine) {
  const ValueId result = layer.op->result();
  const ValueId amount = per_channel(r, affine, r[result].shape.back());
  if (affine.scales) {
    require(r[layer.weight].dtype == DType::F32 && layer.owns_weight(r) &&
                is_worth_rewriting(r, layer.weight, result),
            "the weight is shared, not fp32, or too large to be worth rewriting");
    layer.weight = scaled_weight(r, layer, amount);
    if (layer.bias != kNoValue) layer.bias = binary(r, Xnn::Multiply, layer.bias, amount);
  } else {
    layer.add_to_bias(r, amount);
  }
}

void fold_after_layer(Rewriter& r, const Op& op, const Affine& affine) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), affine.input, true);
  auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  if (!layer || executorch::has_fused_clamp(*layer->op) || !moves.is_private(r.flow()) ||
      r[moves.base].dtype != DType::F32 || !follows_channels(r, affine, moves) ||
      must_stay_exact(r, *layer, op.result()))
    return;
  fold_into(r, *layer, affine);
  r.replace(moves.replay(r, clamp_like(r, layer->emit(r), op)));
}

// The layer whose result the op adds to `term`, as in a residual connection.
std::optional<Layer> layer_added_to(const Rewriter& r, const Op& op, ValueId term) {
  if (!op.is(Xnn::Add)) return {};
  const BinaryOp sum{op};
  const ValueId other = sum.lhs() == term ? sum.rhs() : sum.lhs();
  const auto layer = Layer::of(r, r.flow().defining_op(other));
  return layer && r.flow().has_one_use(other) && !clamp_of(*layer->op) &&
                 r[other].dtype == DType::F32 && r[other].shape.back() == r[term].shape.back() &&
                 !must_stay_exact(r, *layer, op.result())
             ? layer
             : std::nullopt;
}

// Whether every reader of `value` can absorb a change to it, so that the change can go.
bool feeds_only_layers(const Rewriter& r, ValueId value, bool is_shifted) {
  return !r.flow().is_returned(value) &&
         std::ranges::all_of(r.flow().consumers(value), [&](OpId id) {
           const Op& reader = r.graph().ops[id];
           if (is_reshaping(reader))
             return r[reader.result()].rank() > 0 &&
                    r[reader.result()].shape.back() == r[value].shape.back() &&
                    feeds_only_layers(r, reader.result(), false);
           if (is_shifted && layer_added_to(r, reader, value)) return true;
           const auto layer = Layer::of(r, &reader);
           return layer && reader.kind == Kind::Linear && r[layer->weight].dtype == DType::F32 &&
                  r.flow().has_one_use(layer->weight) && layer->owns_weight(r) &&
                  is_worth_rewriting(r, layer->weight, value);
         });
}

ValueId matrix_times_vector(Rewriter& r, ValueId matrix, ValueId vector) {
  const Ints shape = r[matrix].shape;
  std::vector<double> sums(shape[0]);
  const std::vector<double> factors = elements_of(DType::F32, r[vector].data, 0, shape[1]);
  const Bytes weights = r[matrix].data.made();
  for (int64_t row = 0; row < shape[0]; ++row) {
    const std::vector<double> terms = elements_of(DType::F32, weights, row * shape[1], shape[1]);
    sums[row] = std::inner_product(terms.begin(), terms.end(), factors.begin(), 0.0);
  }
  return constant(r, DType::F32, {shape[0]}, sums);
}

// Whether a mean has been taken off, as in a norm. Otherwise a shift may cancel the values, which
// is exact before the product, but not as a part of its bias.
bool is_centred(const Rewriter& r, ValueId value) {
  const Op* op = r.flow().defining_op(Chain::behind(r.graph(), r.flow(), value).base);
  const Xnn function = op != nullptr ? function_of(r.graph(), *op) : Xnn::None;
  const auto pair = as<BinaryOp>(op);
  if (function == Xnn::Subtract) return pair && !r[pair->rhs()].is_constant();
  if (function != Xnn::Multiply && function != Xnn::Div) return false;
  return is_centred(r, pair && r[pair->lhs()].is_constant() ? pair->rhs() : op->operand());
}

// The scale or shift that makes `value`, if its readers can all take it over.
std::optional<Affine> affine_to_absorb(const Rewriter& r, ValueId value) {
  const Op* source = r.flow().defining_op(value);
  const auto affine = source != nullptr ? match_affine(r, *source) : std::nullopt;
  return affine && !executorch::has_fused_clamp(*source) && r[value].dtype == DType::F32 &&
                 r[value].rank() > 0 && follows_channels(r, *affine, {affine->input}) &&
                 feeds_only_layers(r, value, !affine->scales)
             ? affine
             : std::nullopt;
}

ValueId amount_to_absorb(Rewriter& r, const Affine& affine) {
  const ValueId amount = per_channel(r, affine, r[affine.input].shape.back());
  require(affine.scales || is_centred(r, affine.input), "the shift may cancel digits of its input");
  return amount;
}

void fold_before_layer(Rewriter& r, Layer layer) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), layer.input, true);
  const auto affine = affine_to_absorb(r, moves.base);
  if (!affine || must_stay_exact(r, layer, layer.op->result())) return;
  const ValueId amount = amount_to_absorb(r, *affine);
  if (affine->scales) {
    layer.weight = binary(r, Xnn::Multiply, layer.matrix(r), amount);
  } else {
    layer.add_to_bias(r, matrix_times_vector(r, layer.matrix(r), amount));
  }
  layer.input = moves.replay(r, affine->input);
  r.replace(layer.emit(r));
}

// Where the norms come after the layers, a norm's shift goes into the next residual sum too.
void fold_across_sum(Rewriter& r, const BinaryOp& sum) {
  for (const auto& [term, other] : sum.both_ways()) {
    const auto affine = affine_to_absorb(r, term);
    auto layer =
        affine && is_centred(r, affine->input) ? layer_added_to(r, sum.op, term) : std::nullopt;
    if (!layer) continue;
    layer->add_to_bias(r, amount_to_absorb(r, *affine));
    return r.replace(rebuilt(r, sum.op, {affine->input, layer->emit(r)}));
  }
}

// The exporter writes a batch norm that it cannot fuse as a depthwise filter of one tap.
void fold_channel_filter(Rewriter& r, const Op& op) {
  const auto is_one_pixel = [&](size_t axis) {
    const Window window = ConvolutionOp{op}.window(axis);
    return window.taps == 1 && window.stride == 1;
  };
  if (!r[op.result()].same_type(r[op.operand()]) || !is_one_pixel(1) || !is_one_pixel(2)) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.operand());
  auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  const auto filter = Layer::of(r, &op);
  if (!layer || !filter || !is_plain_f32(r[filter->weight]) || clamp_of(*layer->op) ||
      !moves.is_private(r.flow()) || !layer->has_trained_floats(r))
    return;
  const Affine scale{op.operand(), reshape(r, filter->weight, {width_of(r[op.result()])}), true};
  if (!follows_channels(r, scale, moves)) return;
  fold_into(r, *layer, scale);
  if (filter->bias != kNoValue) fold_into(r, *layer, {op.operand(), filter->bias});
  r.replace(moves.replay(r, clamp_like(r, layer->emit(r), op)));
}

void fold_into_weights(Rewriter& r, const Op& op) {
  if (const auto affine = match_affine(r, op)) return fold_after_layer(r, op, *affine);
  if (op.is(Xnn::DepthwiseConv2d)) return fold_channel_filter(r, op);
  if (op.is(Xnn::Add)) return fold_across_sum(r, BinaryOp{op});
  if (const auto layer = Layer::of(r, &op); layer && op.kind == Kind::Linear)
    fold_before_layer(r, *layer);
}

}  // namespace

const Pass kWeights = {.info = {.name = "weights",
                                .description = "scales and shifts folded into weights",
                                .phase = Phase::Simplify,
                                .exactness = Exactness::Rounding},
                       .body = fold_into_weights,
                       .gains_little = true};

}  // namespace modelwhy::passes
