// Transposes with only reshapes between them are one transpose, or none. A product can also read
// its right operand transposed.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

void compose(Rewriter& r, const Op& op) {
  Chain moves = Chain::behind(r.graph(), r.flow(), op.result());
  std::optional<Layout> layout;
  while (!(layout = moves.layout(r.graph()))) {
    moves.base = moves.ops.front()->result();
    moves.ops.erase(moves.ops.begin());
  }
  const auto transposes = std::ranges::count(moves.ops, Kind::Transpose, &Op::kind);
  if (transposes > 1 || (transposes == 1 && layout->is_contiguous()))
    r.replace(layout->build(r, moves.base));
}

// A transpose that keeps the last axis copies whole rows, if it is needed at all.
void absorb_into_matmul(Rewriter& r, const MatMulOp& matmul) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), matmul.rhs());
  const auto layout = moves.layout(r.graph());
  if (!layout || layout->is_contiguous() || r[matmul.rhs()].quantization) return;
  Ints order = identity_order(layout->axes().size());
  std::swap(order[order.size() - 2], order.back());
  const Layout flipped = layout->transposed(order);
  if (layout->runs().back().stride == 1 || flipped.runs().back().stride != 1) return;
  Op product = matmul.op;
  set_weight_transposed(product, !matmul.is_rhs_transposed());
  r.replace(rebuilt(r, product, {matmul.lhs(), flipped.build(r, moves.base)}));
}

void merge_transposes(Rewriter& r, const Op& op) {
  if (op.is(Xnn::StaticTranspose)) compose(r, op);
  if (op.is(Xnn::BatchMatrixMultiply)) absorb_into_matmul(r, {op});
}

}  // namespace

const Pass kTransposes = {
    .info = {.name = "transposes",
             .description = "transposes merged, cancelled or sunk into matmuls",
             .phase = Phase::Simplify,
             .exactness = Exactness::Exact,
             .repairs = "edge-transposes"},
    .body = merge_transposes};

}  // namespace modelwhy::passes
