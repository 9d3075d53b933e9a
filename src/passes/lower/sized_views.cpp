// A view of symbolic size is an instruction, which cuts a delegate call in two. After a node, and
// with one size that varies, it becomes a reshape node.

#include <bit>

#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

void lower_sized_view(Rewriter& r, const Op& op) {
  const Op* source = op.is(Aten::EtView) ? r.flow().defining_op(op.operand()) : nullptr;
  if (source == nullptr || !source->is_xnnpack() || !r[op.result()].dynamic) return;
  require(std::popcount(r.varying(op.result())) == 1, "a reshape node can infer only one size");
  require(r[op.operand()].dim_order.empty() && r[op.result()].dim_order.empty(), kHasDimOrder);
  Ints sizes = r[op.result()].shape;
  sizes[std::countr_zero(r.varying(op.result()))] = 0;
  r.replace(node(r, Xnn::StaticReshape, {op.operand()}, {Attr::of_ints("new_shape", sizes)}));
}

}  // namespace

const Pass kViews = {.info = {.name = "views",
                              .description = "views of symbolic size handed to XNNPACK",
                              .phase = Phase::Lower,
                              .exactness = Exactness::Exact,
                              .repairs = "split-graph"},
                     .body = lower_sized_view};

}  // namespace modelwhy::passes
