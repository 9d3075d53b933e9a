// where(mask, low, scores) is min(scores, where(mask, low, inf)) if `low` is below every score, and
// any other fill also takes a max. The slow kernel then reads only the small mask, and nodes the
// scores. Not so for a NaN: on Arm, Minimum keeps a masked one, and on x86 it may drop any.

#include <cmath>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {

namespace {

void clamp_masked_scores(Rewriter& r, const Op& op) {
  constexpr double kBelowEveryScore = -1e30;
  const auto where = as<WhereKernel>(op);
  const Value& result = r[op.result()];
  if (!where || r[where->condition()].elements() >= result.elements()) return;
  for (const bool fills_where_true : {true, false}) {
    const ValueId scores = fills_where_true ? where->if_false() : where->if_true();
    const auto filling =
        uniform_value(r.graph(), r.flow(), fills_where_true ? where->if_true() : where->if_false());
    if (!filling || r[scores].dtype != DType::F32 || !r[scores].same_type(result)) continue;
    require(r.numerics().contents(scores).is_moderate() && !r.numerics().contents(op.result()).nan,
            "the scores may hold infinities or NaNs");
    require_safe_floats(r, op);
    const auto bound = [&](double otherwise) {
      ValueId if_true = constant(r, DType::F32, {1}, {*filling});
      ValueId if_false = constant(r, DType::F32, {1}, {otherwise});
      if (!fills_where_true) std::swap(if_true, if_false);
      return rebuilt(r, op, {where->condition(), if_true, if_false});
    };
    const ValueId lowered = binary(r, Xnn::Minimum, scores, bound(INFINITY));
    return r.replace(
        *filling < kBelowEveryScore ? lowered : binary(r, Xnn::Maximum, lowered, bound(-INFINITY)));
  }
}

}  // namespace

const Pass kMasks = {.info = {.name = "masks",
                              .description = "masked fills of scores turned into clamps",
                              .phase = Phase::Simplify,
                              .exactness = Exactness::Rounding,
                              .repairs = "undelegated-op"},
                     .body = clamp_masked_scores};

}  // namespace modelwhy::passes
