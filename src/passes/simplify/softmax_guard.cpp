// The guard zeroes the rows in which every score is -inf. A product of activations is taken to be
// finite, so a score is -inf only where the mask is, and the guard can read the mask alone.

#include "passes/simplify/softmax_guard.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

enum Part { kEqual, kIsLive, kAnyLive, kIsDead, kWhere };

// The term of a sum that may hold a mask, if the other holds ordinary scores.
std::optional<size_t> masking_slot(const Rewriter& r, const Op* sum, const Numerics& numerics) {
  if (sum == nullptr || sum->inputs.size() != 2 || function_of(r.graph(), *sum) != "Add" ||
      r[sum->inputs[0]].dtype != r[sum->inputs[1]].dtype)
    return {};
  for (const size_t slot : {1, 0}) {
    if (numerics.contents(sum->inputs[1 - slot]).is_moderate()) return slot;
  }
  return {};
}

// A tensor that broadcasts to `term` and is -inf in the same places.
ValueId mask_of(Rewriter& r, ValueId term, const Numerics& numerics) {
  const Op* op = r.flow().defining_op(term);
  if (op == nullptr || op->type != "where") return term;
  std::vector<ValueId> inputs = op->inputs;
  for (size_t slot = 1; slot < inputs.size(); ++slot) {
    if (r[inputs[slot]].elements() > 1 && numerics.contents(inputs[slot]).is_moderate())
      inputs[slot] = constant(r, r[term].dtype, {1}, {0});
  }
  return inputs == op->inputs ? term : rebuilt(r, *op, inputs);
}

// Where the mask is not -inf. One that was filled from booleans has the answer at hand.
ValueId live_places(Rewriter& r, const SoftmaxGuard& guard, ValueId mask,
                    const Numerics& numerics) {
  const Op* fill = r.flow().defining_op(mask);
  if (fill != nullptr && fill->type == "where" && r[fill->inputs[0]].shape == r[mask].shape &&
      r[fill->inputs[0]].dim_order.empty() &&
      numerics.contents(fill->input("self")).is_moderate() &&
      uniform_value(r.graph(), r.flow(), fill->input("other")) == -INFINITY)
    return fill->inputs[0];
  return rebuilt(r, *guard.ops[kIsLive], {rebuilt(r, *guard.ops[kEqual], {mask})});
}

bool is_over_last_axis(const Graph& graph, const Op& op) {
  if (op.is_xnnpack()) return true;
  const auto rank = static_cast<int64_t>(graph[op.inputs[0]].rank());
  const Attr& dim = op.attr("dim");
  const Attr& axis = dim.items.size() == 1 ? dim.items[0] : dim;
  return axis.type == Attr::Type::Int && (axis.integer == -1 || axis.integer == rank - 1);
}

}  // namespace

std::optional<SoftmaxGuard> match_softmax_guard(const Graph& graph, const Dataflow& flow,
                                                const Op& op) {
  if (op.kind != Kind::Where || op.type != "where" ||
      uniform_value(graph, flow, op.input("self")) != 0)
    return {};
  SoftmaxGuard guard{flow.defining_op(op.input("other")), {&op}};
  if (guard.softmax == nullptr || guard.softmax->kind != Kind::Softmax ||
      (guard.softmax->type != "Softmax" && guard.softmax->type != "_softmax"))
    return {};
  for (const std::string_view type : {"logical_not", "any", "logical_not", "eq"}) {
    const Op* step = flow.defining_op(guard.ops.front()->inputs[0]);
    if (step == nullptr || step->kind == Kind::Other || step->type != type ||
        step->inputs.size() != 1 || (type == "any" && step->find("dim") == nullptr))
      return {};
    guard.ops.insert(guard.ops.begin(), step);
  }
  const Op& equal = *guard.ops[kEqual];
  const Op& any = *guard.ops[kAnyLive];
  if (equal.inputs[0] != guard.softmax->inputs[0] || equal.number("other") != -INFINITY ||
      any.integer("keepdim") == 0 || !is_over_last_axis(graph, any) ||
      !is_over_last_axis(graph, *guard.softmax)) {
    return {};
  }
  if (const Op* fill = flow.defining_op(op.input("self"))) guard.ops.push_back(fill);
  return guard;
}

void shrink_softmax_guard(Rewriter& r, const Op& op, const Numerics& numerics) {
  const auto guard = match_softmax_guard(r.graph(), r.flow(), op);
  if (!guard) return;
  const ValueId scores = guard->softmax->inputs[0];
  require(r[scores].dtype == DType::F32 &&
          r[scores].dim_order.empty());  // half precision may overflow
  if (numerics.contents(scores).is_moderate()) return r.replace(guard->softmax->outputs[0]);

  // The scores are `term`, which is often small and shared by layers, plus ordinary numbers.
  ValueId term = scores;
  std::vector<ValueId> ordinary;
  while (const auto slot = masking_slot(r, r.flow().defining_op(term), numerics)) {
    ordinary.push_back(r.flow().defining_op(term)->inputs[1 - *slot]);
    term = r.flow().defining_op(term)->inputs[*slot];
  }
  const ValueId mask = mask_of(r, term, numerics);
  const bool may_hold_nan = numerics.contents(term).nan;
  const bool keeps_where = may_hold_nan && term == scores;
  require(r[mask].rank() > 0 && r[mask].dim_order.empty() &&
          (!keeps_where || r[mask].elements() < r[scores].elements()));
  const ValueId live = live_places(r, *guard, mask, numerics);
  Op any = *guard->ops[kAnyLive];
  Attr& dim = *std::ranges::find(any.attrs, "dim", &Attr::name);
  (dim.items.empty() ? dim : dim.items[0]).integer = -1;
  any.inputs = {live};
  Value rows = r[live];
  rows.shape.back() = 1;
  const ValueId dead = rebuilt(r, *guard->ops[kIsDead], {r.emit(any, rows)});

  if (keeps_where)
    return r.replace(rebuilt(r, op, {dead, constant(r, DType::F32, {1}, {0}), op.input("other")}));

  // A dead row is raised to zeros, so that its softmax is finite, and then multiplied by zero.
  const auto per_row = [&](double if_dead, double otherwise) {
    return rebuilt(
        r, op,
        {dead, constant(r, DType::F32, {1}, {if_dead}), constant(r, DType::F32, {1}, {otherwise})});
  };
  // On x86, a Maximum node may drop a NaN.
  ValueId raised = may_hold_nan ? rebuilt(r, op, {dead, constant(r, DType::F32, {1}, {0}), term})
                                : binary(r, "Maximum", term, per_row(0, -INFINITY));
  for (const ValueId other : std::views::reverse(ordinary))
    raised = binary(r, "Add", other, raised);
  r.replace(binary(r, "Multiply", rebuilt(r, *guard->softmax, {raised}), per_row(0, 1)));
}

// where(mask, low, scores) is min(scores, where(mask, low, inf)) if `low` is below every score.
// Not so for a NaN: no node hides a masked one on Arm, and on x86 it would lose the others.
void clamp_masked_scores(Rewriter& r, const Op& op, const Numerics& numerics) {
  constexpr double kBelowEveryScore = -1e30;
  if (op.type != "where" || op.inputs.size() != 3 ||
      r[op.input("condition")].elements() >= r[op.outputs[0]].elements())
    return;
  for (const size_t slot : {1, 2}) {
    const ValueId scores = op.inputs[3 - slot];
    const auto filling = uniform_value(r.graph(), r.flow(), op.inputs[slot]);
    if (!filling || r[scores].dtype != DType::F32 || !r[scores].same_type(r[op.outputs[0]]) ||
        !numerics.contents(scores).is_moderate() || numerics.contents(op.outputs[0]).nan)
      continue;
    const auto bound = [&](double otherwise) {
      std::vector<ValueId> inputs = op.inputs;
      inputs[slot] = constant(r, DType::F32, {1}, {*filling});
      inputs[3 - slot] = constant(r, DType::F32, {1}, {otherwise});
      return rebuilt(r, op, inputs);
    };
    const ValueId lowered = binary(r, "Minimum", scores, bound(INFINITY));
    return r.replace(*filling < kBelowEveryScore ? lowered
                                                 : binary(r, "Maximum", lowered, bound(-INFINITY)));
  }
}

}  // namespace modelwhy::passes
