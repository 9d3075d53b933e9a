#include "rewrite/joined_input.h"

#include <algorithm>

#include "rewrite/build.h"

namespace modelwhy::passes {

const Op* join_before(const Rewriter& r, const Filtering& conv) {
  const auto join = as<ConcatOp>(r.flow().defining_op(conv.input));
  const auto has_fixed_channels = [&](ValueId part) { return r.is_fixed(part, 3); };
  return join && join->axis() == 3 && conv.groups == 1 && r.flow().has_one_use(conv.input) &&
                 std::ranges::all_of(join->op.inputs, has_fixed_channels)
             ? &join->op
             : nullptr;
}

ValueId sum_over_parts(Rewriter& r, const Filtering& conv, const Op& join,
                       const std::function<ValueId(const Filtering&)>& emit) {
  Filtering term = conv;
  term.clamp.reset();
  std::vector<ValueId> terms;
  for (int64_t start = 0; const ValueId part : join.inputs) {
    term.input = part;
    term.filter = slice(r, conv.filter, 3, start, r[part].shape[3]);
    terms.push_back(emit(term));
    term.bias = kNoValue;
    start += r[part].shape[3];
  }
  return clamped_sum(r, terms, conv.clamp);
}

}  // namespace modelwhy::passes
