// The exporter makes a join of many tensors a chain, each link of which copies all earlier parts
// again. A tree copies each part only a few times.

#include "base/divide.h"
#include "ir/ops/nodes.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/joins.h"

namespace modelwhy::passes {
namespace {

void join_as_tree(Rewriter& r, const Op& op) {
  if (!is_outermost_join(r, op)) return;
  const auto [parts, copied] = joined_parts(r, op);
  int64_t levels = 0;
  for (int64_t left = std::ssize(parts); left > 1; ++levels)
    left = divide_up(left, static_cast<int64_t>(executorch::kMaxConcatInputs));
  // By half as much again, since a chain lets its parts go sooner.
  if (2 * copied > 3 * levels * r[op.result()].elements())
    r.replace(concat(r, parts, ConcatOp{op}.axis()));
}

}  // namespace

const Pass kLongJoins = {.info = {.name = "long-joins",
                                  .description = "chains of joins made trees",
                                  .phase = Phase::Simplify,
                                  .exactness = Exactness::Exact},
                         .body = join_as_tree};

}  // namespace modelwhy::passes
