// Matmul kernels become nodes. A kernel or node with a constant matrix on the right, or on the left
// of a few columns, becomes a FullyConnected, whose weight XNNPACK packs once at load.

#include "passes/lower/matmuls.h"

#include "ir/ops/nodes.h"
#include "passes/pass.h"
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
  require(r[a].rank() >= 2 && r[b].rank() >= 2, "an operand is a vector");
  const size_t rank = std::max(r[a].rank(), r[b].rank());
  if (!can_be_packed(r[a], r[b], b_is_transposed)) {
    // Older runtimes want three axes.
    const size_t batched = std::max<size_t>(rank, 3);
    const ValueId result =
        node(r, Xnn::BatchMatrixMultiply, {with_rank(r, a, batched), with_rank(r, b, batched)},
             {Attr::of_int("flags", b_is_transposed ? kTransposedWeightFlag : 0)});
    return rank == 2 ? as_matrix(r, result) : result;
  }
  const ValueId rows_of_b = b_is_transposed ? b : flipped(r, b);
  if (is_constant_matrix(r[b]))
    return with_rank(r, node(r, Xnn::FullyConnected, {a, as_matrix(r, rows_of_b)}), rank);
  return with_rank(r, flipped(r, node(r, Xnn::FullyConnected, {rows_of_b, as_matrix(r, a)})), rank);
}

namespace {

void lower_matmul(Rewriter& r, const Op& op) {
  if (const auto node = as<MatMulOp>(op)) {
    if (can_be_packed(r[node->lhs()], r[node->rhs()], node->is_rhs_transposed()))
      r.replace(matmul(r, node->lhs(), node->rhs(), node->is_rhs_transposed()));
    return;
  }
  const auto kernel = as<MatMulKernel>(op);
  if (!kernel) return;
  require_safe_floats(r, op);
  ValueId input = logical(r, kernel->input());
  if (r[input].rank() == 1) input = with_rank(r, input, 2);
  ValueId result = matmul(r, input, logical(r, kernel->weight()), kernel->is_weight_transposed());
  result = multiply(r, result, kernel->alpha());
  if (kernel->bias() != kNoValue && kernel->beta() != 0)
    result = binary(r, Xnn::Add, result, multiply(r, logical(r, kernel->bias()), kernel->beta()));
  replace_kernel(r, op, result);
}

}  // namespace

const Pass kProducts = {
    .info = {.name = "products",
             .description = "matmuls handed to XNNPACK, or given packed weights",
             .phase = Phase::Lower,
             .exactness = Exactness::Rounding,
             .repairs = "undelegated-op"},
    .body = lower_matmul};

}  // namespace modelwhy::passes
