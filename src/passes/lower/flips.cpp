// The kernel for flip takes 3 to 9 ns for each element, as from BGR to RGB. Slices and joins can
// put an axis in reverse.

#include "passes/lower/runs.h"
#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

void lower_flip(Rewriter& r, const Op& op) {
  const auto flip = as<FlipKernel>(op);
  if (!flip) return;
  ValueId x = logical(r, op.operand());
  require(r[x].elements() >= kLeastElementsReversed, kNoGain);
  for (const int64_t axis : flip->axes(r[x].rank())) x = reversed(r, x, axis);
  replace_kernel(r, op, x);
}

}  // namespace

const Pass kFlips = {.info = {.name = "flips",
                              .description = "flips handed to XNNPACK",
                              .phase = Phase::Lower,
                              .exactness = Exactness::Exact,
                              .repairs = "undelegated-op"},
                     .body = lower_flip};

}  // namespace modelwhy::passes
