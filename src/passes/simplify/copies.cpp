// Ops whose result is their input: copies, reshapes that could be views, and arithmetic with a
// neutral constant.

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/ops/kernels.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

bool is_neutral(Xnn function, bool is_rhs, double number) {
  if (function == Xnn::Add || (function == Xnn::Subtract && is_rhs)) return number == 0;
  if (function == Xnn::Multiply || (function == Xnn::Div && is_rhs)) return number == 1;
  return (function == Xnn::Maximum && number == -INFINITY) ||
         (function == Xnn::Minimum && number == INFINITY);
}

void drop_neutral(Rewriter& r, const Op& op) {
  const Value& result = r[op.result()];
  const Xnn function = function_of(r.graph(), op);
  const auto can_go = [&](bool is_rhs, double number) {
    // Adding 0, or subtracting -0, turns -0 into 0, which a division or an angle tells apart.
    const bool clears_sign =
        function == Xnn::Add || (function == Xnn::Subtract && std::signbit(number));
    return is_neutral(function, is_rhs, number) &&
           !(clears_sign && r.numerics().uses(op.result()).is_magnified);
  };
  const auto pair = as<BinaryOp>(op);
  if (!pair) {
    if (op.inputs.size() == 1 && !op.is(Aten::Rsub) &&
        can_go(true, ElementwiseKernel{op}.other_number()) && r[op.operand()].same_type(result))
      r.replace(op.operand());
    return;
  }
  for (const auto& [neutral, kept] : pair->both_ways()) {
    if (!r[kept].same_type(result) || (result.dynamic && !r[kept].dynamic)) continue;
    const auto number = uniform_value(r.graph(), r.flow(), neutral);
    if (number && can_go(neutral == pair->rhs(), *number)) return r.replace(kept);
  }
}

// The operand that a choice picks everywhere, if there is one.
ValueId settled_choice(const Rewriter& r, const Op& op) {
  if (const auto fill = as<MaskedFillKernel>(op))
    return uniform_value(r.graph(), r.flow(), fill->mask()) == 0 ? fill->self() : kNoValue;
  const WhereKernel where{op};
  const auto condition = uniform_value(r.graph(), r.flow(), where.condition());
  if (!condition) return kNoValue;
  return *condition != 0 ? where.if_true() : where.if_false();
}

void drop_settled_where(Rewriter& r, const Op& op) {
  const ValueId kept = settled_choice(r, op);
  const Value& result = r[op.result()];
  if (kept != kNoValue && r[kept].same_type(result) && r[kept].dynamic == result.dynamic)
    r.replace(kept);
}

void simplify_sized_view(Rewriter& r, const Op& op) {
  const ValueId input = op.operand();
  const Value& result = r[op.result()];
  if (!result.dynamic && !r[input].dynamic)
    return r.replace(r.emit(executorch::view_op(input, kNoValue), result));
  if (std::popcount(r.varying(op.result())) != 1 || !r[input].dim_order.empty()) return;
  if (r[input].shape == result.shape && r.varying(input) == r.varying(op.result()))
    return r.replace(input);
}

// The only part of a join that has elements.
ValueId only_part(const Rewriter& r, const Op& op) {
  std::vector<ValueId> parts = op.inputs;
  std::erase_if(parts, [&](ValueId part) { return r[part].elements() == 0; });
  return parts.size() == 1 ? parts[0] : kNoValue;
}

void drop_copies(Rewriter& r, const Op& op) {
  if (op.inputs.empty()) return;
  if (op.kind == Kind::Binary) return drop_neutral(r, op);
  if (op.kind == Kind::Where) return drop_settled_where(r, op);
  if (op.is(Aten::EtView)) return simplify_sized_view(r, op);

  const Value& result = r[op.result()];
  ValueId source = op.operand();
  if (op.kind == Kind::Concat) source = only_part(r, op);
  if (op.is(Aten::Copy)) source = CopyKernel{op}.source();
  if (source == kNoValue || r[source].dtype != result.dtype ||
      !r[source].same_quantization(result) || r[source].elements() != result.elements() ||
      op.outputs.size() > 1) {
    return;
  }
  switch (op.kind) {
    case Kind::Reshape:
      // With dynamic shapes, a view_copy may split an axis in a way that the bounds do not show.
      if (op.is_kernel() && (!op.is(Aten::ViewCopy) || !result.dynamic))
        replace_kernel(r, op, logical(r, source));
      return;
    case Kind::Slice:
    case Kind::Pad:
      // Equal bounds prove nothing if a size is symbolic or a padding is negative.
      if (op.inputs.size() > 1 || (op.kind == Kind::Pad && op.is_kernel()) ||
          (result.dynamic && op.is_xnnpack()))
        return;
      [[fallthrough]];
    case Kind::Cast:
    case Kind::Copy:
    case Kind::Concat:
    case Kind::Expand:  // the exporter never broadcasts along an axis whose size is symbolic
      if (result.dynamic && !r[source].dynamic) return;
      if (op.is_xnnpack() || r[source].same_type(result)) return r.replace(source);
      return replace_kernel(r, op, logical(r, source));
    default:
      return;
  }
}

}  // namespace

const Pass kCopies = {.info = {.name = "copies",
                               .description = "copies and neutral operations dropped",
                               .phase = Phase::Simplify,
                               .exactness = Exactness::Exact,
                               .repairs = "needless-copy"},
                      .body = drop_copies};

}  // namespace modelwhy::passes
