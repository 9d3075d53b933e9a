// The guard zeroes the rows in which every score is -inf. A product of activations is taken to be
// finite, so a score is -inf only where the mask is, and the guard can read the mask alone.

#include "passes/softmax_guard.h"

#include <algorithm>
#include <cmath>

#include "graph/elements.h"
#include "passes/build.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

enum Part { kEqual, kIsLive, kAnyLive, kIsDead, kWhere };

// Masks are often filled with the lowest float, and the sum of two such is -inf.
bool is_moderate(double number) {
  constexpr double kLargestScore = 1e15;
  return std::abs(number) < kLargestScore;
}

// Whether the value holds only ordinary scores, and no part of a mask.
bool is_finite(const Rewriter& r, ValueId value, int depth = 0) {
  constexpr int kMostSteps = 12;
  if (const auto number = uniform_value(r.graph(), r.flow(), value)) return is_moderate(*number);
  if (r[value].is_constant()) {
    return is_plain_float(r[value]) && !r[value].data.empty() &&
           std::ranges::all_of(elements_of(r[value]), is_moderate);
  }
  if (r.flow().producer(value) == kNoOp || !r.flow().is_stable(value) || depth > kMostSteps)
    return false;
  const Op& op = r.graph().ops[r.flow().producer(value)];
  if (op.kind == Kind::MatMul || op.kind == Kind::Linear) {  // whose bias may be a mask
    const ValueId bias = op.is_xnnpack() && op.inputs.size() > 2 ? op.inputs[2] : op.input("bias");
    return bias == kNoValue || !is_float(r[bias].dtype) || is_finite(r, bias, depth + 1);
  }
  const std::string_view function = function_of(r.graph(), op);
  if (function == "Tanh" || function == "Sigmoid") return true;
  const bool only_moves =
      op.kind == Kind::View || (op.moves_bytes() && op.kind != Kind::Pad && op.kind != Kind::Fill &&
                                op.kind != Kind::Scatter);
  if (!only_moves && function != "Add" && function != "Subtract" && function != "Multiply")
    return false;
  const Attr* literal = only_moves ? nullptr : op.find("other");
  if (literal != nullptr && literal->is_number() && !is_moderate(literal->as_number()))
    return false;
  return std::ranges::all_of(op.inputs, [&](ValueId input) {
    return !r[input].is_tensor() || !is_float(r[input].dtype) || is_finite(r, input, depth + 1);
  });
}

// A tensor that broadcasts to `scores` and is -inf in the same places.
ValueId mask_of(Rewriter& r, ValueId scores) {
  const Op* op = r.flow().source(scores);
  if (op == nullptr || op->inputs.size() < 2) return scores;
  if (function_of(r.graph(), *op) == "Add" && r[op->inputs[0]].dtype == r[op->inputs[1]].dtype) {
    if (is_finite(r, op->inputs[0])) return mask_of(r, op->inputs[1]);
    if (is_finite(r, op->inputs[1])) return mask_of(r, op->inputs[0]);
  }
  if (op->type != "where") return scores;
  std::vector<ValueId> inputs = op->inputs;
  for (size_t slot = 1; slot < inputs.size(); ++slot) {
    if (r[inputs[slot]].elements() > 1 && is_finite(r, inputs[slot]))
      inputs[slot] = constant(r, r[scores].dtype, {1}, {0});
  }
  return inputs == op->inputs ? scores : rebuilt(r, *op, inputs);
}

// Where the mask is not -inf. One that was filled from booleans has the answer at hand.
ValueId live_places(Rewriter& r, const SoftmaxGuard& guard, ValueId mask) {
  const Op* fill = r.flow().source(mask);
  if (fill != nullptr && fill->type == "where" && r[fill->inputs[0]].shape == r[mask].shape &&
      r[fill->inputs[0]].dim_order.empty() && is_finite(r, fill->input("self")) &&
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
  SoftmaxGuard guard{flow.source(op.input("other")), {&op}};
  if (guard.softmax == nullptr || guard.softmax->kind != Kind::Softmax ||
      (guard.softmax->type != "Softmax" && guard.softmax->type != "_softmax"))
    return {};
  for (const std::string_view type : {"logical_not", "any", "logical_not", "eq"}) {
    const Op* step = flow.source(guard.ops.front()->inputs[0]);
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
  if (const Op* fill = flow.source(op.input("self"))) guard.ops.push_back(fill);
  return guard;
}

void shrink_softmax_guard(Rewriter& r, const Op& op) {
  const auto guard = match_softmax_guard(r.graph(), r.flow(), op);
  if (!guard) return;
  const ValueId scores = guard->softmax->inputs[0];
  require(r[scores].dtype == DType::F32 &&
          r[scores].dim_order.empty());  // half precision may overflow
  if (is_finite(r, scores)) return r.replace(guard->softmax->outputs[0]);

  const ValueId mask = mask_of(r, scores);
  require(r[mask].rank() > 0 && r[mask].dim_order.empty());
  const ValueId live = live_places(r, *guard, mask);
  Op any = *guard->ops[kAnyLive];
  Attr& dim = *std::ranges::find(any.attrs, "dim", &Attr::name);
  (dim.items.empty() ? dim : dim.items[0]).integer = -1;
  any.inputs = {live};
  Value rows = r[live];
  rows.shape.back() = 1;
  const ValueId dead = rebuilt(r, *guard->ops[kIsDead], {r.emit(any, rows)});

  // A dead row is raised to zeros, so that its softmax is finite, and then multiplied by zero.
  const auto per_row = [&](double if_dead, double otherwise) {
    return rebuilt(
        r, op,
        {dead, constant(r, DType::F32, {1}, {if_dead}), constant(r, DType::F32, {1}, {otherwise})});
  };
  const ValueId floor = per_row(0, -INFINITY);
  const Op* sum = r.flow().source(scores);
  ValueId raised = kNoValue;
  if (sum != nullptr && sum->inputs.size() == 2 && function_of(r.graph(), *sum) == "Add" &&
      std::ranges::count(sum->inputs, mask) == 1) {  // the mask is smaller, and layers share it
    raised = binary(r, "Add", sum->inputs[sum->inputs[0] == mask ? 1 : 0],
                    binary(r, "Maximum", mask, floor));
  } else {
    raised = binary(r, "Maximum", scores, floor);
  }
  r.replace(binary(r, "Multiply", node(r, "Softmax", {raised}), per_row(0, 1)));
}

// where(mask, low, scores) is min(scores, where(mask, low, inf)) if `low` is below every score.
void clamp_masked_scores(Rewriter& r, const Op& op) {
  constexpr double kBelowEveryScore = -1e30;
  if (op.type != "where" || op.inputs.size() != 3 ||
      r[op.input("condition")].elements() >= r[op.outputs[0]].elements())
    return;
  for (const size_t slot : {1, 2}) {
    const ValueId scores = op.inputs[3 - slot];
    const auto filling = uniform_value(r.graph(), r.flow(), op.inputs[slot]);
    if (!filling || r[scores].dtype != DType::F32 || !r[scores].same_type(r[op.outputs[0]]) ||
        !is_finite(r, scores))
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
