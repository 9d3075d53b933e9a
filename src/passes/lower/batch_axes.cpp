// matmul is exported as a product of three axes between views. XNNPACK takes any number of axes,
// which removes even the views that have several symbolic sizes.

#include <algorithm>
#include <bit>

#include "passes/pass.h"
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

void unflatten_matmul(Rewriter& r, const Op& view) {
  if (!view.is(Aten::EtView) || !r[view.result()].dynamic) return;
  const auto matmul = as<MatMulOp>(r.flow().defining_op(view.operand()));
  if (!matmul) return;
  const Op& product = matmul->op;
  const Value& result = r[view.result()];
  require(same_matrices(result, r[product.result()]),
          "the view does more than group a matmul's batch");
  require(r.flow().has_one_use(view.operand()), "the matmul has another reader");
  const auto varying_batch = [&](ValueId value) {
    return r.varying(value) & ((1U << (result.rank() - 2)) - 1);
  };
  std::vector<ValueId> inputs;
  for (const ValueId flat : product.inputs) {
    const Op* flatten = r.flow().defining_op(flat);
    const ValueId whole = flatten != nullptr && is_reshaping(*flatten) ? flatten->operand() : flat;
    require(same_matrices(r[whole], r[flat]) && batch_of(r[whole]) == batch_of(result),
            "the matmul's operands were not grouped alike");
    inputs.push_back(whole);
  }
  // Two symbols with one bound could be in either order.
  require(std::popcount(varying_batch(view.result())) <= 1, "two axes of the batch vary");
  r.replace(rebuilt(r, product, inputs));
}

}  // namespace

const Pass kBatchAxes = {.info = {.name = "batch-axes",
                                  .description = "matmuls freed from the views around them",
                                  .phase = Phase::Lower,
                                  .exactness = Exactness::Exact,
                                  .repairs = "split-graph"},
                         .body = unflatten_matmul};

}  // namespace modelwhy::passes
