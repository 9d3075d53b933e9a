// XNNPACK has no node that repeats, but a multiplication by ones broadcasts.

#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {

namespace {

void lower_expand(Rewriter& r, const Op& op) {
  if (op.kind != Kind::Expand) return;
  require_safe_floats(r, op);
  require(!r[op.result()].dynamic, kSizeVaries);
  const Ints shape = r[op.result()].logical_shape();
  ValueId x = with_rank(r, logical(r, op.operand()), shape.size());
  if (op.is(Aten::ExpandCopy)) return replace_kernel(r, op, broadcast(r, x, shape));
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {  // repeat
    Ints tiled = r[x].shape;
    const int64_t outer = element_count({tiled.begin(), tiled.begin() + axis});
    const int64_t inner = element_count({tiled.begin() + axis, tiled.end()});
    require(inner > 0, kIsEmpty);
    x = broadcast(r, reshape(r, x, {outer, 1, inner}), {outer, shape[axis] / tiled[axis], inner});
    tiled[axis] = shape[axis];
    x = reshape(r, x, tiled);
  }
  replace_kernel(r, op, x);
}

}  // namespace

const Pass kExpands = {.info = {.name = "expands",
                                .description = "expands and repeats handed to XNNPACK",
                                .phase = Phase::Lower,
                                .exactness = Exactness::Rounding,
                                .repairs = "undelegated-op"},
                       .body = lower_expand};

}  // namespace modelwhy::passes
