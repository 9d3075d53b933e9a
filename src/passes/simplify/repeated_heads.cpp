// Grouped-query attention repeats each key and value head for several query heads. Stacking those
// queries as more rows gives the same products with no copy of the cache.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {

namespace {

void share_repeated_heads(Rewriter& r, const Op& op) {
  const auto matmul = as<MatMulOp>(op);
  if (!matmul) return;
  const Ints a = r[matmul->lhs()].shape;
  const Ints b = r[matmul->rhs()].shape;
  require(a.size() >= 2 && b.size() >= 2, kOddArguments);
  const Chain moves = Chain::behind(r.graph(), r.flow(), matmul->rhs(), true);
  const auto layout = moves.layout(r.graph());
  if (!layout || !std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2)) return;
  const int64_t heads = element_count({b.begin(), b.end() - 2});
  const auto batched = layout->reshaped({heads, b[b.size() - 2], b.back()});
  if (!batched || batched->axes()[0].empty() || batched->axes()[0].back().stride != 0) return;

  const int64_t repeats = batched->axes()[0].back().size;
  const Ints shared = {heads / repeats, b[b.size() - 2], b.back()};
  require(batched->without_repeats().shape() == shared, "more than its heads are repeated");
  const ValueId right = batched->without_repeats().build(r, moves.base);
  const int64_t rows = a[a.size() - 2];
  // A symbolic count of rows cannot be unstacked again, so there the product broadcasts instead.
  const std::vector inputs =
      r[matmul->lhs()].dynamic
          ? std::vector{reshape(r, matmul->lhs(), {shared[0], repeats, rows, a.back()}),
                        reshape(r, right, {shared[0], 1, shared[1], shared[2]})}
          : std::vector{reshape(r, matmul->lhs(), {shared[0], repeats * rows, a.back()}), right};
  r.replace(reshape(r, rebuilt(r, op, inputs), r[op.result()].shape));
}

}  // namespace

const Pass kRepeatedHeads = {.info = {.name = "repeated-heads",
                                      .description = "matmuls freed from repeated attention heads",
                                      .phase = Phase::Simplify,
                                      .exactness = Exactness::Rounding,
                                      .repairs = "needless-copy"},
                             .body = share_repeated_heads};

}  // namespace modelwhy::passes
