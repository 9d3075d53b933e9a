#include "passes/lower/multiply_sum.h"

#include <algorithm>

#include "passes/lower/matmuls.h"
#include "passes/passes.h"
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
  const Ints summed = reduced_axes(sum, rank);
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
  const bool is_matmul_or_conv = !(roles.rows.empty() && roles.columns.empty()) &&
                                 !roles.summed.empty() &&
                                 element_count(permuted(a, roles.summed)) > 1;
  return is_matmul_or_conv ? std::optional(roles) : std::nullopt;
}

Ints chained(std::initializer_list<Ints> lists) {
  Ints all;
  for (const Ints& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

const Op* match_multiply_sum(const Graph& graph, const Dataflow& flow, const Op& sum) {
  if ((sum.type != "sum" && sum.type != "mean") || sum.kind != Kind::Reduce ||
      sum.inputs.size() != 1)
    return nullptr;
  const Value& terms = graph[sum.inputs[0]];
  const Op* multiply = flow.defining_op(sum.inputs[0]);
  if (multiply == nullptr || function_of(graph, *multiply) != "Multiply" ||
      multiply->inputs.size() != 2 || !flow.has_one_use(sum.inputs[0]) || terms.rank() == 0 ||
      !terms.dim_order.empty()) {
    return nullptr;
  }
  const auto is_plain = [&](ValueId input) {
    return graph[input].dtype == terms.dtype && graph[input].dim_order.empty();
  };
  return std::ranges::all_of(multiply->inputs, is_plain) &&
                 roles_of(graph[multiply->inputs[0]].shape, graph[multiply->inputs[1]].shape, sum)
             ? multiply
             : nullptr;
}

void multiply_sum_to_matmul(Rewriter& r, const Op& op) {
  const Op* terms = match_multiply_sum(r.graph(), r.flow(), op);
  if (terms == nullptr) return;
  // The right operand is packed: once if it is a constant, or else on each call.
  ValueId a = terms->inputs[0];
  ValueId b = terms->inputs[1];
  if (r[a].is_constant() || (!r[b].is_constant() && r[b].elements() > r[a].elements()))
    std::swap(a, b);
  const Ints& shape = r[op.inputs[0]].shape;
  const auto [batch, rows, columns, summed] = roles_of(r[a].shape, r[b].shape, op).value();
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
  if (op.type == "mean") {
    require(!r[op.inputs[0]].dynamic);
    result = divide(r, result, static_cast<double>(depth));
  }

  const Ints order = chained({batch, rows, columns, summed});
  Ints unfolded = permuted(shape, order);
  std::fill(unfolded.end() - std::ssize(summed), unfolded.end(), 1);
  replace_kernel(r, op, transpose(r, reshape(r, result, unfolded), inverse_of(order)));
}

}  // namespace modelwhy::passes
