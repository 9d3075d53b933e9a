// Attention is exported with a guard: where(all(scores == -inf), 0, softmax(scores)). A product of
// activations is taken to be finite, so a score is -inf only where the mask is. With no mask the
// guard goes, and with one it reads the mask alone.

#include "passes/simplify/softmax_guard.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

enum Part { kEqual, kIsLive, kAnyLive, kIsDead, kWhere };

struct MaskedSum {
  ValueId mask;  // the term that may hold one
  ValueId ordinary;
};

std::optional<MaskedSum> masked_sum(const Rewriter& r, ValueId value) {
  const auto sum = as<BinaryOp>(r.flow().defining_op(value));
  if (!sum || function_of(r.graph(), sum->op) != Xnn::Add ||
      r[sum->lhs()].dtype != r[sum->rhs()].dtype)
    return {};
  for (const auto& [ordinary, mask] : sum->both_ways()) {
    if (r.numerics().contents(ordinary).is_moderate()) return MaskedSum{mask, ordinary};
  }
  return {};
}

// A tensor that broadcasts to `term` and is -inf in the same places.
ValueId mask_of(Rewriter& r, ValueId term) {
  const auto where = as<WhereKernel>(r.flow().defining_op(term));
  if (!where) return term;
  const auto zero_if_ordinary = [&](ValueId side) {
    return r[side].elements() > 1 && r.numerics().contents(side).is_moderate()
               ? constant(r, r[term].dtype, {1}, {0})
               : side;
  };
  const std::vector inputs = {where->condition(), zero_if_ordinary(where->if_true()),
                              zero_if_ordinary(where->if_false())};
  return inputs == where->op.inputs ? term : rebuilt(r, where->op, inputs);
}

// Where the mask is not -inf. One that was filled from booleans has the answer at hand.
ValueId live_places(Rewriter& r, const SoftmaxGuard& guard, ValueId mask) {
  const auto fill = as<WhereKernel>(r.flow().defining_op(mask));
  if (fill && r[fill->condition()].shape == r[mask].shape &&
      r[fill->condition()].dim_order.empty() &&
      r.numerics().contents(fill->if_true()).is_moderate() &&
      uniform_value(r.graph(), r.flow(), fill->if_false()) == -INFINITY)
    return fill->condition();
  return rebuilt(r, *guard.ops[kIsLive], {rebuilt(r, *guard.ops[kEqual], {mask})});
}

bool is_over_last_axis(const Graph& graph, const Op& op) {
  if (op.is_xnnpack()) return true;
  const size_t rank = graph[op.operand()].rank();
  return rank > 0 && op.inputs.size() == 1 &&
         ReduceKernel{op}.axes(rank) == Ints{static_cast<int64_t>(rank) - 1};
}

}  // namespace

std::optional<SoftmaxGuard> match_softmax_guard(const Graph& graph, const Dataflow& flow,
                                                const Op& op) {
  const auto where = as<WhereKernel>(op);
  if (!where || uniform_value(graph, flow, where->if_true()) != 0) return {};
  SoftmaxGuard guard{flow.defining_op(where->if_false()), {&op}};
  if (guard.softmax == nullptr || !guard.softmax->is(Xnn::Softmax, Aten::Softmax)) return {};
  for (const Aten type : {Aten::LogicalNot, Aten::Any, Aten::LogicalNot, Aten::Eq}) {
    const Op* step = flow.defining_op(guard.ops.front()->operand());
    if (step == nullptr || !step->is(type) || step->inputs.size() != 1) return {};
    guard.ops.insert(guard.ops.begin(), step);
  }
  const Op& equal = *guard.ops[kEqual];
  const Op& any = *guard.ops[kAnyLive];
  if (equal.operand() != guard.softmax->operand() ||
      ElementwiseKernel{equal}.other_number() != -INFINITY || !ReduceKernel{any}.keeps_axes() ||
      !is_over_last_axis(graph, any) || !is_over_last_axis(graph, *guard.softmax)) {
    return {};
  }
  if (const Op* fill = flow.defining_op(where->if_true())) guard.ops.push_back(fill);
  return guard;
}

namespace {

void shrink_softmax_guard(Rewriter& r, const Op& op) {
  const auto guard = match_softmax_guard(r.graph(), r.flow(), op);
  if (!guard) return;
  const ValueId scores = guard->softmax->operand();
  require(r[scores].dtype == DType::F32, "scores in half precision may overflow");
  require(r[scores].dim_order.empty(), kHasDimOrder);
  if (r.numerics().contents(scores).is_moderate()) return r.replace(guard->softmax->result());

  // The scores are `term`, which is often small and shared by layers, plus ordinary numbers.
  ValueId term = scores;
  std::vector<ValueId> ordinary;
  while (const auto sum = masked_sum(r, term)) {
    ordinary.push_back(sum->ordinary);
    term = sum->mask;
  }
  const ValueId mask = mask_of(r, term);
  const bool may_hold_nan = r.numerics().contents(term).nan;
  const bool keeps_where = may_hold_nan && term == scores;
  require(r[mask].dim_order.empty(), kHasDimOrder);
  require(r[mask].rank() > 0 && (!keeps_where || r[mask].elements() < r[scores].elements()),
          "the scores may hold infinities that come from no smaller mask");
  const ValueId live = live_places(r, *guard, mask);
  Op any = ReduceKernel{*guard->ops[kAnyLive]}.over_last_axis();
  any.inputs = {live};
  Value rows = r[live];
  rows.shape.back() = 1;
  const ValueId dead = rebuilt(r, *guard->ops[kIsDead], {r.emit(any, rows)});

  if (keeps_where)
    return r.replace(
        rebuilt(r, op, {dead, constant(r, DType::F32, {1}, {0}), guard->softmax->result()}));

  // A dead row is raised to zeros, so that its softmax is finite, and then multiplied by zero.
  const auto per_row = [&](double if_dead, double otherwise) {
    return rebuilt(
        r, op,
        {dead, constant(r, DType::F32, {1}, {if_dead}), constant(r, DType::F32, {1}, {otherwise})});
  };
  // On x86, a Maximum node may drop a NaN.
  ValueId raised = may_hold_nan ? rebuilt(r, op, {dead, constant(r, DType::F32, {1}, {0}), term})
                                : binary(r, Xnn::Maximum, term, per_row(0, -INFINITY));
  for (const ValueId other : std::views::reverse(ordinary))
    raised = binary(r, Xnn::Add, other, raised);
  r.replace(binary(r, Xnn::Multiply, rebuilt(r, *guard->softmax, {raised}), per_row(0, 1)));
}

}  // namespace

const Pass kSoftmaxGuard = {
    .info = {.name = "softmax-guard",
             .description = "softmax guards moved from the scores to the mask",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding,
             .repairs = "softmax-guard"},
    .body = shrink_softmax_guard};

}  // namespace modelwhy::passes
