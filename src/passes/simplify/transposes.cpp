// Transposes with only reshapes between them are one transpose, or none. A product can also read
// its right operand transposed.

#include <algorithm>

#include "ir/ops/nodes.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

void compose(Rewriter& r, const Op& op) {
  Chain moves = Chain::behind(r.graph(), r.flow(), op.outputs[0]);
  std::optional<Layout> layout;
  while (!(layout = moves.layout(r.graph()))) {
    moves.base = moves.ops.front()->outputs[0];
    moves.ops.erase(moves.ops.begin());
  }
  const auto transposes = std::ranges::count(moves.ops, Kind::Transpose, &Op::kind);
  if (transposes > 1 || (transposes == 1 && layout->is_contiguous()))
    r.replace(layout->build(r, moves.base));
}

// A transpose that keeps the last axis copies whole rows, if it is needed at all.
void absorb_into_matmul(Rewriter& r, const Op& op) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.inputs[1]);
  const auto layout = moves.layout(r.graph());
  if (!layout || layout->is_contiguous() || r[op.inputs[1]].quantization) return;
  Ints order = identity_order(layout->axes().size());
  std::swap(order[order.size() - 2], order.back());
  const Layout flipped = layout->transposed(order);
  if (layout->runs().back().stride == 1 || flipped.runs().back().stride != 1) return;
  Op product = op;
  product.set(Attr::of_int("flags", executorch::flags_of(op) ^ executorch::kTransposedWeightFlag));
  r.replace(rebuilt(r, product, {op.inputs[0], flipped.build(r, moves.base)}));
}

}  // namespace

void merge_transposes(Rewriter& r, const Op& op) {
  if (op.type == "StaticTranspose") compose(r, op);
  if (op.type == "BatchMatrixMultiply") absorb_into_matmul(r, op);
}

}  // namespace modelwhy::passes
