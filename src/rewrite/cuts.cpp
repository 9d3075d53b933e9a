#include "rewrite/cuts.h"

#include "ir/ops/views.h"

namespace modelwhy::passes {

std::optional<Cut> cut_of(const Rewriter& r, const Op& op) {
  if (!op.is(Xnn::StaticSlice)) return {};
  const Ints& whole = r[op.operand()].shape;
  const Ints& part = r[op.result()].shape;
  const Ints sizes = SliceOp{op}.sizes();
  std::optional<Cut> cut;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (!r.is_fixed(op.operand(), axis) && sizes.at(axis) != 0) return {};
    if (whole[axis] == part.at(axis)) continue;
    if (cut) return {};
    cut = {axis, SliceOp{op}.offsets().at(axis), part[axis]};
  }
  return cut;
}

}  // namespace modelwhy::passes
