// Grouped-query attention repeats each key and value head for several query heads. Stacking those
// queries as more rows gives the same products with no copy of the cache.

#include <algorithm>

#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {

void share_repeated_heads(Rewriter& r, const Op& op) {
  if (op.type != "BatchMatrixMultiply") return;
  const Ints a = r[op.inputs[0]].shape;
  const Ints b = r[op.inputs[1]].shape;
  require(a.size() >= 2 && b.size() >= 2);
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.inputs[1], true);
  const auto layout = moves.layout(r.graph());
  if (!layout || !std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2)) return;
  const int64_t heads = element_count({b.begin(), b.end() - 2});
  const auto batched = layout->reshaped({heads, b[b.size() - 2], b.back()});
  if (!batched || batched->axes()[0].empty() || batched->axes()[0].back().stride != 0) return;

  const int64_t repeats = batched->axes()[0].back().size;
  const Ints shared = {heads / repeats, b[b.size() - 2], b.back()};
  require(batched->without_repeats().shape() == shared);
  const ValueId right = batched->without_repeats().build(r, moves.base);
  const int64_t rows = a[a.size() - 2];
  // A symbolic count of rows cannot be unstacked again, so there the product broadcasts instead.
  const std::vector inputs =
      r[op.inputs[0]].dynamic
          ? std::vector{reshape(r, op.inputs[0], {shared[0], repeats, rows, a.back()}),
                        reshape(r, right, {shared[0], 1, shared[1], shared[2]})}
          : std::vector{reshape(r, op.inputs[0], {shared[0], repeats * rows, a.back()}), right};
  r.replace(reshape(r, rebuilt(r, op, inputs), r[op.outputs[0]].shape));
}

}  // namespace modelwhy::passes
