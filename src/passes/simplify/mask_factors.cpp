// An attention mask is the conjunction of small parts, such as a column and a row. Kernels that
// read the whole square are slow, so they read the parts, and a node combines the results.

#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

const Op* conjunction_behind(const Rewriter& r, ValueId mask) {
  const Op* both = r.flow().defining_op(mask);
  if (both == nullptr || (both->type != "bitwise_and" && both->type != "logical_and") ||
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
  const auto if_on = uniform_value(r.graph(), r.flow(), where.input("self"));
  const auto if_off = uniform_value(r.graph(), r.flow(), where.input("other"));
  const Value& result = r[where.outputs[0]];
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
  require(elements < result.elements());
  const ValueId whole = binary(r, *if_on > *if_off ? "Minimum" : "Maximum", filled[0], filled[1]);
  r.replace(typed_as(r, whole, where.outputs[0]));
}

// A part that is the same all along a row can be applied after the row is reduced.
void reduce_one_part(Rewriter& r, const Op& any, const Op& both) {
  const size_t rank = r[any.inputs[0]].rank();
  const size_t slot = r[both.inputs[0]].shape.back() == 1 ? 1 : 0;
  require(any.find("dim") != nullptr && any.integer("keepdim") != 0 &&
          reduced_axes(any, rank) == Ints{static_cast<int64_t>(rank) - 1} &&
          r[both.inputs[1 - slot]].shape.back() == 1 && r[both.inputs[slot]].rank() == rank &&
          r[both.inputs[slot]].elements() < r[any.inputs[0]].elements());
  Op reduce = any;
  reduce.inputs = {both.inputs[slot]};
  Value rows = r[both.inputs[slot]];
  rows.shape.back() = 1;
  std::vector<ValueId> inputs = both.inputs;
  inputs[slot] = r.emit(reduce, rows);
  r.replace(rebuilt(r, both, inputs));
}

}  // namespace

void factor_masks(Rewriter& r, const Op& op) {
  if (op.type != "where" && op.type != "any") return;
  const Op* both = conjunction_behind(r, op.inputs.at(0));
  if (both != nullptr) (op.type == "any" ? reduce_one_part : fill_by_parts)(r, op, *both);
}

}  // namespace modelwhy::passes
