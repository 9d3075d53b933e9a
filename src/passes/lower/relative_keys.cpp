// Speech encoders look up a key for the distance between each two positions, and multiply each
// query with its own matrix of those. There are only so many distances. So one layer, with a
// key for each distance, serves all queries, and the rows of its result are shifted.

#include <algorithm>

#include "passes/lower/picks.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostQueriesPerKey = 2;

void multiply_keys_once(Rewriter& r, const Op& op) {
  const auto matmul = as<MatMulOp>(op);
  if (!matmul || r[op.result()].dynamic || r[op.result()].elements() == 0) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), matmul->rhs());
  const Op* lookup = r.flow().defining_op(moves.base);
  if (lookup == nullptr || !lookup->is(Aten::Embedding) || lookup->inputs.size() != 2) return;
  const ValueId table = lookup->operand();
  const Value& index = r[lookup->inputs.back()];
  const Ints keys = r[moves.base].shape;  // [queries, keys, width]
  const Ints queries = r[matmul->lhs()].shape;
  const auto layout = moves.layout(r.graph());
  const auto is_stored_matrix = [](const Value& x) {
    return can_be_read(x) && x.rank() == 2 && x.dim_order.empty();
  };
  if (!is_stored_matrix(r[table]) || !is_stored_matrix(index) || keys.size() != 3 ||
      !is_plain_f32(r[table]) || !is_plain_f32(r[matmul->lhs()]) || !layout ||
      !layout->is_contiguous() || r[matmul->rhs()].shape != keys || !matmul->is_rhs_transposed() ||
      queries.size() != 3 || queries[0] != keys[0])
    return;
  // Each query meets as many keys as there are positions on both sides.
  if (keys[0] > kMostQueriesPerKey * keys[1]) return;
  const auto picks = picks_of(index, keys[0], keys[1]);
  if (!picks || !picks->shifts || std::ranges::max(picks->columns) >= r[table].shape[0]) return;
  const ValueId all =
      node(r, Xnn::FullyConnected,
           {swap_axes(r, matmul->lhs(), 0, 1), gather(r, table, 0, picks->columns)});
  r.replace(swap_axes(r, shifted_rows(r, all, {queries[1], keys[0], keys[1]}), 0, 1));
}

}  // namespace

const Pass kRelativeKeys = {
    .info = {.name = "relative-keys",
             .description = "keys of relative positions multiplied once for each distance",
             .phase = Phase::Lower,
             .exactness = Exactness::Rounding},
    .body = multiply_keys_once};

}  // namespace modelwhy::passes
