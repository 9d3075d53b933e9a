// Each `table[i] = row` of an unrolled loop copies the whole table. A chain of such writes becomes
// one join of the rows, and a read of one row takes it from the write.

#include "passes/simplify/row_writes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// The one place where a condition of the form arange(n) == index is true.
std::optional<int64_t> chosen_index(const Graph& graph, const Dataflow& flow, ValueId condition) {
  const auto equal =
      as<ElementwiseKernel>(flow.defining_op(behind_reshapes(graph, flow, condition)));
  if (!equal || !equal->op.is(Aten::Eq) || !equal->is_other_whole()) return {};
  const auto range = as<FillKernel>(flow.defining_op(behind_reshapes(graph, flow, equal->self())));
  if (!range || !range->counts_from_zero() || std::abs(equal->other_number()) > INT32_MAX)
    return {};
  return static_cast<int64_t>(equal->other_number());
}

std::optional<RowWrite> match_where(const Graph& graph, const Dataflow& flow,
                                    const WhereKernel& where) {
  const Value& result = graph[where.op.result()];
  const Value& condition = graph[where.condition()];
  const auto index = chosen_index(graph, flow, where.condition());
  const auto long_axis = std::ranges::find(condition.shape, condition.elements());
  if (!index || condition.elements() < 2 || long_axis == condition.shape.end()) return {};
  RowWrite write{where.if_false(), where.if_true(),
                 result.rank() - (condition.shape.end() - long_axis), *index};
  if (const Op* expand = flow.defining_op(write.row);
      expand != nullptr && expand->is(Aten::ExpandCopy))
    write.row = expand->operand();
  Ints row_shape = result.shape;
  row_shape[write.axis] = 1;
  return graph[write.row].shape == row_shape ? std::optional(write) : std::nullopt;
}

// The rows that a chain of writes ending in `write` leaves, and the tensor that it began with.
ValueId collect_rows(const Rewriter& r, RowWrite write, std::map<int64_t, ValueId>& rows) {
  while (true) {
    rows.emplace(write.index, write.row);  // the latest write of a row wins
    const Op* earlier = r.flow().defining_op(write.table);
    const auto previous =
        earlier != nullptr ? match_row_write(r.graph(), r.flow(), *earlier) : std::nullopt;
    if (!previous || previous->axis != write.axis) return write.table;
    write = *previous;
  }
}

std::optional<RowWrite> write_behind_select(const Rewriter& r, const Op& op) {
  const Op* source = op.is(Aten::SelectCopy) && op.inputs.size() == 1
                         ? r.flow().defining_op(op.operand())
                         : nullptr;
  const auto write =
      source != nullptr ? match_row_write(r.graph(), r.flow(), *source) : std::nullopt;
  return write && write->axis == SliceKernel{op}.axis(r[op.operand()].rank()) ? write
                                                                              : std::nullopt;
}

// Whether anything reads all of the write's result, rather than one row or the next write.
bool is_read_whole(const Rewriter& r, const Op& op, size_t axis) {
  return r.flow().is_returned(op.result()) ||
         std::ranges::any_of(r.flow().consumers(op.result()), [&](OpId id) {
           const Op& reader = r.graph().ops[id];
           const auto next = match_row_write(r.graph(), r.flow(), reader);
           return !(next && next->table == op.result() && next->axis == axis) &&
                  !write_behind_select(r, reader);
         });
}

}  // namespace

std::optional<RowWrite> match_row_write(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (!op.is(Aten::Where, Aten::SelectScatter) || flow.has_effects(op)) return {};
  const Value& result = graph[op.result()];
  if (result.dynamic || !result.dim_order.empty()) return {};
  std::optional<RowWrite> write;
  if (op.is(Aten::Where)) {
    write = match_where(graph, flow, {op});
  } else if (op.inputs.size() == 2) {
    const ScatterKernel scatter{op};
    const size_t axis = scatter.axis(result.rank());
    const auto index = static_cast<int64_t>(axis_of(scatter.position(), result.shape[axis]));
    write = {scatter.self(), scatter.source(), axis, index};
  }
  if (!write || write->index < 0 || write->index >= result.shape[write->axis]) return {};
  const Value& row = graph[write->row];
  return graph[write->table].same_type(result) && row.dtype == result.dtype && row.dim_order.empty()
             ? write
             : std::nullopt;
}

namespace {

void join_row_writes(Rewriter& r, const Op& op) {
  std::map<int64_t, ValueId> rows;
  if (const auto write = write_behind_select(r, op)) {
    const ValueId table = collect_rows(r, *write, rows);
    const auto index =
        static_cast<int64_t>(axis_of(SliceKernel{op}.index(), r[table].shape[write->axis]));
    return replace_kernel(
        r, op, rows.contains(index) ? rows.at(index) : slice(r, table, write->axis, index, 1));
  }
  const auto write = match_row_write(r.graph(), r.flow(), op);
  if (!write || !is_read_whole(r, op, write->axis)) return;
  const ValueId table = collect_rows(r, *write, rows);
  Ints row_shape = r[table].shape;
  const int64_t length = std::exchange(row_shape[write->axis], 1);
  std::vector<ValueId> parts;
  int64_t next = 0;
  for (const auto& [index, row] : rows) {
    if (index > next) parts.push_back(slice(r, table, write->axis, next, index - next));
    parts.push_back(reshape(r, row, row_shape));
    next = index + 1;
  }
  if (next < length) parts.push_back(slice(r, table, write->axis, next, length - next));
  r.replace(concat(r, parts, write->axis));
}

}  // namespace

const Pass kRowWrites = {.info = {.name = "row-writes",
                                  .description = "row writes joined, or reads of them forwarded",
                                  .phase = Phase::Simplify,
                                  .exactness = Exactness::Exact,
                                  .repairs = "needless-copy"},
                         .body = join_row_writes};

}  // namespace modelwhy::passes
