// Speech encoders look up a key for the distance between each two positions, and multiply each
// query with its own matrix of those. There are only so many distances. So the queries meet each
// key once, in a layer, and the rows of its result are shifted.

#include <algorithm>

#include "passes/lower/picks.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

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
  const auto is_single = [&](ValueId x) { return r[x].dtype == DType::F32 && !r[x].quantization; };
  const auto layout = moves.layout(r.graph());
  if (!can_be_read(r[table]) || !can_be_read(index) || index.rank() != 2 ||
      !index.dim_order.empty() || !is_single(table) || !is_single(matmul->lhs()) || !layout ||
      !layout->is_contiguous() || r[matmul->rhs()].shape != keys || !matmul->is_rhs_transposed() ||
      queries.size() != 3 || queries[0] != keys[0])
    return;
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
