// A view of symbolic size is an instruction, which cuts a delegate call in two.

#include <algorithm>
#include <bit>

#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

Ints batch_of(const Value& tensor) { return {tensor.shape.begin(), tensor.shape.end() - 2}; }

// Whether the two differ at most in how their leading axes are grouped.
bool same_matrices(const Value& a, const Value& b) {
  return a.rank() > 2 && b.rank() > 2 && a.dim_order.empty() && b.dim_order.empty() &&
         std::equal(a.shape.end() - 2, a.shape.end(), b.shape.end() - 2);
}

// matmul is exported as a product of three axes between views. XNNPACK takes any number of axes,
// which removes even the views that have several symbolic sizes.
void unflatten_matmul(Rewriter& r, const Op& view, const Op& product) {
  const Value& result = r[view.outputs[0]];
  require(same_matrices(result, r[product.outputs[0]]) && r.flow().has_one_use(view.inputs[0]));
  const auto varying_batch = [&](ValueId value) {
    return r.varying(value) & ((1U << (result.rank() - 2)) - 1);
  };
  std::vector<ValueId> inputs;
  for (const ValueId flat : product.inputs) {
    const Op* flatten = r.flow().defining_op(flat);
    const ValueId whole = flatten != nullptr && is_reshaping(*flatten) ? flatten->inputs[0] : flat;
    require(same_matrices(r[whole], r[flat]) && batch_of(r[whole]) == batch_of(result));
    inputs.push_back(whole);
  }
  // Two symbols with one bound could be in either order.
  require(std::popcount(varying_batch(view.outputs[0])) <= 1);
  r.replace(rebuilt(r, product, inputs));
}

const Op* node_behind(const Rewriter& r, const Op& view) {
  const Op* source = view.type == "et_view" ? r.flow().defining_op(view.inputs[0]) : nullptr;
  return source != nullptr && source->is_xnnpack() && r[view.outputs[0]].dynamic ? source : nullptr;
}

}  // namespace

void unflatten_matmuls(Rewriter& r, const Op& op) {
  const Op* source = node_behind(r, op);
  if (source != nullptr && source->kind == Kind::MatMul) unflatten_matmul(r, op, *source);
}

void lower_sized_view(Rewriter& r, const Op& op) {
  if (node_behind(r, op) == nullptr || std::popcount(r.varying(op.outputs[0])) != 1) return;
  require(r[op.inputs[0]].dim_order.empty() && r[op.outputs[0]].dim_order.empty());
  Ints sizes = r[op.outputs[0]].shape;
  sizes[std::countr_zero(r.varying(op.outputs[0]))] = 0;
  r.replace(node(r, "StaticReshape", {op.inputs[0]}, {Attr::of_ints("new_shape", sizes)}));
}

}  // namespace modelwhy::passes
