#include "passes/lower/matmuls.h"

#include "ir/ops/nodes.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

using executorch::kTransposedWeightFlag;

// With a constant on the left, both activations must be transposed to make it the weight. That
// pays while they are narrow; from about two vector tiles on, the plain product is as fast.
constexpr int64_t kMostColumnsToSwap = 64;

bool is_constant_matrix(const Value& value) {
  return value.is_constant() && is_plain_float(value) && value.rank() >= 2 &&
         value.elements() == value.shape[value.rank() - 2] * value.shape.back();
}

ValueId as_matrix(Rewriter& r, ValueId x) {
  return reshape(r, x, {r[x].shape.end() - 2, r[x].shape.end()});
}

ValueId flipped(Rewriter& r, ValueId x) {
  return swap_axes(r, x, r[x].rank() - 2, r[x].rank() - 1);
}

bool can_be_packed(const Value& a, const Value& b, bool b_is_transposed) {
  return is_constant_matrix(b) ||
         (is_constant_matrix(a) &&
          b.shape.at(b.rank() - (b_is_transposed ? 2 : 1)) <= kMostColumnsToSwap);
}

}  // namespace

ValueId matmul(Rewriter& r, ValueId a, ValueId b, bool b_is_transposed) {
  require(r[a].rank() >= 2 && r[b].rank() >= 2);
  const size_t rank = std::max(r[a].rank(), r[b].rank());
  if (!can_be_packed(r[a], r[b], b_is_transposed)) {
    // Older runtimes want three axes.
    const size_t batched = std::max<size_t>(rank, 3);
    const ValueId result =
        node(r, "BatchMatrixMultiply", {with_rank(r, a, batched), with_rank(r, b, batched)},
             {Attr::of_int("flags", b_is_transposed ? kTransposedWeightFlag : 0)});
    return rank == 2 ? as_matrix(r, result) : result;
  }
  const ValueId rows_of_b = b_is_transposed ? b : flipped(r, b);
  if (is_constant_matrix(r[b]))
    return with_rank(r, node(r, "FullyConnected", {a, as_matrix(r, rows_of_b)}), rank);
  return with_rank(r, flipped(r, node(r, "FullyConnected", {rows_of_b, as_matrix(r, a)})), rank);
}

void lower_matmul(Rewriter& r, const Op& op) {
  if (op.type == "BatchMatrixMultiply") {
    const bool transposed = (executorch::flags_of(op) & kTransposedWeightFlag) != 0;
    if (can_be_packed(r[op.inputs[0]], r[op.inputs[1]], transposed))
      r.replace(matmul(r, op.inputs[0], op.inputs[1], transposed));
    return;
  }
  if (!op.is_kernel() || (op.kind != Kind::Linear && op.kind != Kind::MatMul)) return;
  const bool is_linear = op.type == "linear";
  ValueId input = operand(r, op, "input");
  if (r[input].rank() == 1) input = with_rank(r, input, 2);
  ValueId result = matmul(r, input, operand(r, op, "weight"), is_linear);
  if (op.type == "addmm") result = multiply(r, result, op.number("alpha"));
  const double beta = op.type == "addmm" ? op.number("beta") : 1;
  if (op.input("bias") != kNoValue && beta != 0)
    result = binary(r, "Add", result, multiply(r, operand(r, op, "bias"), beta));
  replace_kernel(r, op, result);
}

}  // namespace modelwhy::passes
