// An attention mask is the conjunction of small parts, such as a column and a row. Kernels that
// read the whole square are slow, so they read the parts, and a node combines the results.

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

const Op* conjunction_behind(const Rewriter& r, ValueId mask) {
  const Op* both = r.flow().defining_op(mask);
  if (both == nullptr || !both->is(Aten::BitwiseAnd, Aten::LogicalAnd) ||
      both->inputs.size() != 2 || !r[mask].dim_order.empty())
    return nullptr;
  for (const ValueId part : both->inputs) {
    if (r[part].dtype != DType::Bool || r[part].rank() == 0 || !r[part].dim_order.empty())
      return nullptr;
  }
  return both;
}

// where(p & q, high, low) is the smaller of where(p, high, low) and where(q, high, low).
void fill_by_parts(Rewriter& r, const Op& where, const Op& both) {
  const auto if_on = uniform_value(r.graph(), r.flow(), WhereKernel{where}.if_true());
  const auto if_off = uniform_value(r.graph(), r.flow(), WhereKernel{where}.if_false());
  const Value& result = r[where.result()];
  if (!if_on || !if_off || !(*if_on < *if_off || *if_on > *if_off) || !is_plain_float(result))
    return;
  std::vector<ValueId> filled;
  int64_t elements = 0;  // on each call
  for (const ValueId part : both.inputs) {
    elements += r[part].is_constant() ? 0 : r[part].elements();
    filled.push_back(rebuilt(r, where,
                             {part, constant(r, result.dtype, {1}, {*if_on}),
                              constant(r, result.dtype, {1}, {*if_off})}));
  }
  require(elements < result.elements(), kNoGain);
  const ValueId whole =
      binary(r, *if_on > *if_off ? Xnn::Minimum : Xnn::Maximum, filled.front(), filled.back());
  r.replace(typed_as(r, whole, where.result()));
}

// A part that is the same all along a row can be applied after the row is reduced.
void reduce_one_part(Rewriter& r, const Op& any, const Op& both) {
  const Value& whole = r[any.operand()];
  const BinaryOp parts{both};
  const auto [part, column] = parts.both_ways()[r[parts.lhs()].shape.back() == 1 ? 1 : 0];
  const ReduceKernel reduction{any};
  if (!reduction.keeps_axes() ||
      reduction.axes(whole.rank()) != Ints{static_cast<int64_t>(whole.rank()) - 1} ||
      r[column].shape.back() != 1 || r[part].rank() != whole.rank() ||
      r[part].elements() >= whole.elements())
    return;
  Op reduce = any;
  reduce.inputs = {part};
  Value rows = r[part];
  rows.shape.back() = 1;
  r.replace(rebuilt(r, both, inputs_with(both, part, r.emit(reduce, rows))));
}

void factor_masks(Rewriter& r, const Op& op) {
  if (!op.is(Aten::Where, Aten::Any)) return;
  const Op* both = conjunction_behind(r, op.operand());
  if (both != nullptr) (op.is(Aten::Any) ? reduce_one_part : fill_by_parts)(r, op, *both);
}

}  // namespace

const Pass kMaskParts = {.info = {.name = "mask-parts",
                                  .description = "ops on a whole mask moved to its small parts",
                                  .phase = Phase::Simplify,
                                  .exactness = Exactness::Exact,
                                  .repairs = "undelegated-op"},
                         .body = factor_masks};

}  // namespace modelwhy::passes
