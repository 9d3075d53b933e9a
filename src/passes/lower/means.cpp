// A PendingMean stands in for a mean or sum until `layouts` has chosen the order of its axes. Here
// it becomes pooling nodes, or a matmul where it runs along rows.

#include "rewrite/means.h"

#include "passes/pass.h"

namespace modelwhy::passes {

namespace {

void expand_mean(Rewriter& r, const Op& op) {
  if (op.is(Xnn::PendingMean)) r.replace(spelled_out(r, op));
}

}  // namespace

const Pass kMeans = {.info = {.name = "means",
                              .description = "means spelled out",
                              .phase = Phase::Lower,
                              .exactness = Exactness::Rounding},
                     .body = expand_mean,
                     .is_required = true};

}  // namespace modelwhy::passes
