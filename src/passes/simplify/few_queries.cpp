// A decoder projects the whole of its encoder's output E to keys and values for every token. Since
// q (E W)' = (q W') E' and p (E W) = (p E) W, the weights can go to the few queries instead. That
// needs no state between calls, so it holds whatever the app passes.

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/convolution.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

// The new products are narrow, and run at about a quarter of the rate of the old one.
constexpr int64_t kLeastSaving = 8;

struct Heads {
  int64_t count = 0;
  int64_t rows = 0;      // of queries
  int64_t channels = 0;  // of one head
  int64_t slots = 0;
  int64_t width = 0;  // of E
};

// Multiplies each head of [heads, rows, in] with its own [out, in] of the weights.
ValueId by_head(Rewriter& r, ValueId x, ValueId weights, ValueId bias, const Heads& heads) {
  const int64_t in = r[x].shape.back();
  const int64_t outs = r[weights].elements() / in;
  const ValueId image = reshape(r, swap_axes(r, x, 0, 1), {1, 1, heads.rows, heads.count * in});
  const ValueId result =
      Filtering{image, reshape(r, weights, {outs, 1, 1, in}), bias, heads.count}.emit(r);
  return swap_axes(r, reshape(r, result, {heads.rows, heads.count, outs / heads.count}), 0, 1);
}

ValueId scores_of(Rewriter& r, ValueId queries, const Layer& keys, const Heads& heads) {
  const ValueId weights =
      swap_axes(r, reshape(r, keys.matrix(r), {heads.count, heads.channels, heads.width}), 1, 2);
  const ValueId moved = reshape(r, by_head(r, queries, weights, kNoValue, heads),
                                {heads.count * heads.rows, heads.width});
  // XNNPACK packs the right operand on each call, so that is the small one.
  const ValueId by_slot =
      node(r, Xnn::BatchMatrixMultiply,
           {reshape(r, keys.input, {heads.slots, heads.width}), swap_axes(r, moved, 0, 1)});
  const ValueId scores =
      reshape(r, swap_axes(r, by_slot, 0, 1), {heads.count, heads.rows, heads.slots});
  return keys.bias == kNoValue
             ? scores
             : binary(r, Xnn::Add, scores, by_head(r, queries, keys.bias, kNoValue, heads));
}

ValueId mixture_of(Rewriter& r, ValueId shares, const Layer& values, const Heads& heads) {
  const Op* maker = r.flow().defining_op(behind_reshapes(r.graph(), r.flow(), shares));
  const bool sums_to_one =
      maker != nullptr && maker->is(Xnn::Softmax) && r[maker->result()].shape.back() == heads.slots;
  const ValueId rows = reshape(r, shares, {heads.count * heads.rows, heads.slots});
  // It sums as many terms as the old product, which node() may decline.
  const ValueId mixed =
      r.emit(executorch::xnn_op(Xnn::BatchMatrixMultiply,
                                {rows, reshape(r, values.input, {heads.slots, heads.width})}),
             Value{.shape = {heads.count * heads.rows, heads.width}});
  const ValueId result = by_head(r, reshape(r, mixed, {heads.count, heads.rows, heads.width}),
                                 values.matrix(r), sums_to_one ? values.bias : kNoValue, heads);
  if (sums_to_one || values.bias == kNoValue) return result;
  const ValueId sums =
      node(r, Xnn::FullyConnected,
           {rows, constant(r, DType::F32, {1, heads.slots}, std::vector<double>(heads.slots, 1))});
  return binary(r, Xnn::Add, result,
                binary(r, Xnn::Multiply, reshape(r, sums, {heads.count, heads.rows, 1}),
                       reshape(r, values.bias, {heads.count, 1, heads.channels})));
}

void project_few_queries(Rewriter& r, const Op& op) {
  const auto matmul = as<MatMulOp>(op);
  if (!matmul || r[op.result()].dynamic || r[matmul->rhs()].dynamic ||
      r[op.result()].dtype != DType::F32 || r[matmul->lhs()].dtype != DType::F32)
    return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), matmul->rhs());
  const auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  if (!layer || !layer->op->is(Xnn::FullyConnected) || clamp_of(*layer->op) ||
      !moves.is_private(r.flow()) || r[layer->input].dtype != DType::F32 ||
      r[layer->weight].dtype != DType::F32 || !layer->owns_weight(r))
    return;
  const Ints a = r[matmul->lhs()].shape;
  const Ints b = r[matmul->rhs()].shape;
  const int64_t outs = r[moves.base].shape.back();
  if (a.size() < 2 || a.size() != b.size() || !std::equal(a.begin(), a.end() - 2, b.begin()) ||
      r[op.result()].elements() == 0 || a.back() == 0)
    return;
  Heads heads{.count = element_count({a.begin(), a.end() - 2}),
              .rows = a[a.size() - 2],
              .slots = r[moves.base].elements() / outs,
              .width = r[layer->input].shape.back()};
  heads.channels = outs / heads.count;
  std::optional<Layout> layout = moves.layout(r.graph());
  if (layout) layout = layout->reshaped({heads.count, b[b.size() - 2], b.back()});
  if (!layout || outs % heads.count != 0 ||
      kLeastSaving * heads.rows * (heads.channels + heads.slots) > heads.channels * heads.slots)
    return;
  if (matmul->is_rhs_transposed()) layout = layout->transposed({0, 2, 1});
  const Layout made({heads.slots, heads.count, heads.channels});
  const bool are_keys = layout->axes() == made.transposed({1, 2, 0}).axes();
  if (!are_keys && layout->axes() != made.transposed({1, 0, 2}).axes()) return;
  const ValueId result =
      are_keys ? scores_of(r, reshape(r, matmul->lhs(), {heads.count, heads.rows, heads.channels}),
                           *layer, heads)
               : mixture_of(r, matmul->lhs(), *layer, heads);
  r.replace(reshape(r, result, r[op.result()].shape));
}

}  // namespace

const Pass kFewQueries = {
    .info = {.name = "few-queries",
             .description = "projections of keys and values moved to the few queries",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding,
             .repairs = "unchanged-input"},
    .body = project_few_queries};

}  // namespace modelwhy::passes
