// Two layers with nothing between them are one, if one of them works pixel by pixel. They are
// merged where that takes less work, so the two factors of a low-rank layer stay apart.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"
#include "rewrite/layout.h"
#include "rewrite/weights.h"

namespace modelwhy::passes {
namespace {

constexpr double kMostShareOfWork = 0.9;

std::optional<Layer> mergeable(const Rewriter& r, const Op* op) {
  const auto layer = Layer::of(r, op);
  return layer &&
                 (op->kind == Kind::Linear ||
                  (op->is(Xnn::Conv2d) && ConvolutionOp{*op}.groups() == 1)) &&
                 layer->has_trained_floats(r)
             ? layer
             : std::nullopt;
}

// With the input's channels last.
ValueId filter_of(Rewriter& r, const Layer& layer) {
  return layer.op->kind == Kind::Linear ? layer.matrix(r) : layer.weight;
}

ValueId as_rows(Rewriter& r, ValueId x, int64_t rows) {
  return reshape(r, x, {rows, r[x].elements() / rows});
}

// What the second layer makes of the first one's bias, with its own.
ValueId merged_bias(Rewriter& r, const Layer& first, const Layer& second, int64_t channels) {
  if (first.bias == kNoValue) return second.bias;
  const ValueId matrix = as_rows(r, filter_of(r, second), channels);
  Ints places = identity_order(r[matrix].shape[1]);
  for (int64_t& place : places) place %= r[first.bias].elements();
  const ValueId column = as_rows(r, gather(r, first.bias, 0, places), std::ssize(places));
  const ValueId bias = reshape(r, matrix_product(r, matrix, column), {channels});
  return second.bias == kNoValue ? bias : binary(r, Xnn::Add, bias, second.bias);
}

bool is_padded(const Op& op) {
  const Window rows = ConvolutionOp{op}.window(1);
  const Window columns = ConvolutionOp{op}.window(2);
  return rows.before + rows.after + columns.before + columns.after > 0;
}

void merge_layers(Rewriter& r, const Op& op) {
  const auto second = mergeable(r, &op);
  if (!second) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), second->input);
  const auto first = mergeable(r, r.flow().defining_op(moves.base));
  if (!first || clamp_of(*first->op) || !moves.is_private(r.flow()) || r[moves.base].dynamic ||
      std::ranges::count(moves.ops, Kind::Transpose, &Op::kind) > 0 ||
      r[moves.base].shape.back() != r[second->input].shape.back())
    return;
  const bool keeps_first = is_pointwise(op);
  if (!keeps_first && (!is_pointwise(*first->op) || (first->bias != kNoValue && is_padded(op))))
    return;
  const int64_t between = r[moves.base].shape.back();
  const int64_t out = r[op.result()].shape.back();
  const int64_t weights =
      r[first->weight].elements() / between * (r[second->weight].elements() / between);
  const int64_t work =
      r[first->weight].elements() + r[second->weight].elements() + kProductsPerElement * between;
  if (static_cast<double>(weights) > kMostShareOfWork * static_cast<double>(work) ||
      weights * between > kMostProductsToMerge)
    return;
  require(!r.numerics().needs_every_bit(op.result()), kLastBitsMatter);

  const ValueId outer = filter_of(r, *second);
  const ValueId inner = filter_of(r, *first);
  Ints shape = r[keeps_first ? inner : outer].shape;
  shape.front() = out;
  shape.back() = r[inner].shape.back();
  const ValueId product = matrix_product(r, as_rows(r, outer, r[outer].elements() / between),
                                         as_rows(r, inner, between));
  Op merged = keeps_first ? *first->op : op;
  set_clamp(merged, clamp_of(op));
  Ints images = r[second->input].shape;
  images.back() = shape.back();
  if (merged.kind == Kind::Convolution) {
    ConvolutionOp::set_output_channels(merged, out);
    ConvolutionOp::set_input_channels(merged, shape.back());
  }
  const Layer layer{&merged, keeps_first ? first->input : reshape(r, first->input, images),
                    reshape(r, product, shape), merged_bias(r, *first, *second, out)};
  r.replace(reshape(r, layer.emit(r), r[op.result()].shape));
}

}  // namespace

const Pass kMergedLayers = {
    .info = {.name = "merged-layers",
             .description = "layers merged with the linear layer before them",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = merge_layers,
    .gains_little = true};

}  // namespace modelwhy::passes
