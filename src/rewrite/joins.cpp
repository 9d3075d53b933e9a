#include "rewrite/joins.h"

#include <algorithm>

#include "ir/ops/views.h"

namespace modelwhy::passes {
namespace {

bool is_nested_in(const Rewriter& r, const Op* inner, const Op& outer) {
  const auto part = as<ConcatOp>(inner);
  const auto whole = as<ConcatOp>(outer);
  return part && whole && part->axis() == whole->axis() && r.flow().has_one_use(inner->result());
}

}  // namespace

bool is_outermost_join(const Rewriter& r, const Op& op) {
  return ConcatOp::matches(op) &&
         std::ranges::none_of(r.flow().consumers(op.result()),
                              [&](OpId id) { return is_nested_in(r, &op, r.graph().ops[id]); });
}

JoinedParts joined_parts(const Rewriter& r, const Op& join) {
  JoinedParts found;
  for (std::vector<ValueId> open = {join.result()}; !open.empty();) {
    const ValueId value = open.back();
    open.pop_back();
    const Op* source = r.flow().defining_op(value);
    if (source == &join || is_nested_in(r, source, join)) {
      found.copied_elements += r[value].elements();
      open.insert(open.end(), source->inputs.rbegin(), source->inputs.rend());
    } else {
      found.parts.push_back(value);
    }
  }
  return found;
}

}  // namespace modelwhy::passes
