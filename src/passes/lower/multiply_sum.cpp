// sum(a * b) over a broadcast product is a matmul. Axes that both operands have are its batch or
// its depth, and those that only one has are its rows or its columns.

#include "passes/lower/multiply_sum.h"

#include <algorithm>

#include "passes/lower/matmuls.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// The axes of sum(a * b), by the part that they play in a product.
struct Roles {
  Ints batch, rows, columns, summed;  // in both; in a alone; in b alone; in both, and added up
};

std::optional<Roles> roles_of(Ints a, Ints b, const Op& sum) {
  const size_t rank = std::max(a.size(), b.size());
  a = left_padded(std::move(a), rank, 1);
  b = left_padded(std::move(b), rank, 1);
  const Ints summed = ReduceKernel{sum}.axes(rank);
  Roles roles;
  for (const int64_t axis : identity_order(rank)) {
    const bool is_summed = std::ranges::count(summed, axis) > 0;
    if (a[axis] == b[axis]) {
      (is_summed ? roles.summed : roles.batch).push_back(axis);
    } else if (is_summed) {
      return {};
    } else {
      (b[axis] == 1 ? roles.rows : roles.columns).push_back(axis);
    }
  }
  // With neither rows nor columns each element is used once, and a product would gain nothing.
  const bool is_matmul = !(roles.rows.empty() && roles.columns.empty()) && !roles.summed.empty() &&
                         element_count(permuted(a, roles.summed)) > 1;
  return is_matmul ? std::optional(roles) : std::nullopt;
}

Ints chained(std::initializer_list<Ints> lists) {
  Ints all;
  for (const Ints& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

const Op* match_multiply_sum(const Graph& graph, const Dataflow& flow, const Op& sum) {
  if (!sum.is(Aten::Sum, Aten::Mean) || sum.inputs.size() != 1) return nullptr;
  const Value& terms = graph[sum.operand()];
  const auto multiply = as<BinaryOp>(flow.defining_op(sum.operand()));
  if (!multiply || function_of(graph, multiply->op) != Xnn::Multiply ||
      !flow.has_one_use(sum.operand()) || terms.rank() == 0 || !terms.dim_order.empty()) {
    return nullptr;
  }
  const auto is_plain = [&](ValueId input) {
    return graph[input].dtype == terms.dtype && graph[input].dim_order.empty();
  };
  return is_plain(multiply->lhs()) && is_plain(multiply->rhs()) &&
                 roles_of(graph[multiply->lhs()].shape, graph[multiply->rhs()].shape, sum)
             ? &multiply->op
             : nullptr;
}

namespace {

void multiply_sum_to_matmul(Rewriter& r, const Op& op) {
  const Op* terms = match_multiply_sum(r.graph(), r.flow(), op);
  if (terms == nullptr) return;
  require_safe_floats(r, op);
  // The right operand is packed: once if it is a constant, or else on each call.
  ValueId a = BinaryOp{*terms}.lhs();
  ValueId b = BinaryOp{*terms}.rhs();
  if (r[a].is_constant() || (!r[b].is_constant() && r[b].elements() > r[a].elements()))
    std::swap(a, b);
  const Ints& shape = r[op.operand()].shape;
  const auto [batch, rows, columns, summed] = roles_of(r[a].shape, r[b].shape, op).value();
  require(element_count(shape) > 0, kIsEmpty);
  const auto size = [&](const Ints& axes) {
    return axes.empty() ? 1 : element_count(permuted(shape, axes));
  };
  const int64_t batches = size(batch);
  const int64_t depth = size(summed);
  const auto arranged = [&](ValueId x, const Ints& order, int64_t count) {
    return reshape(r, transpose(r, with_rank(r, x, shape.size()), order), {batches, count, depth});
  };
  const ValueId left = arranged(a, chained({batch, rows, columns, summed}), size(rows));
  const ValueId right = arranged(b, chained({batch, columns, rows, summed}), size(columns));
  ValueId result = matmul(r, left, right, true);
  if (op.is(Aten::Mean)) {
    require(!r[op.operand()].dynamic, kSizeVaries);
    result = divide(r, result, static_cast<double>(depth));
  }

  const Ints order = chained({batch, rows, columns, summed});
  Ints unfolded = permuted(shape, order);
  std::fill(unfolded.end() - std::ssize(summed), unfolded.end(), 1);
  replace_kernel(r, op, transpose(r, reshape(r, result, unfolded), inverse_of(order)));
}

}  // namespace

const Pass kMultiplySum = {.info = {.name = "multiply-sum",
                                    .description = "multiplications and sums turned into matmuls",
                                    .phase = Phase::Lower,
                                    .exactness = Exactness::Rounding,
                                    .repairs = "matmul-as-multiply"},
                           .body = multiply_sum_to_matmul};

}  // namespace modelwhy::passes
