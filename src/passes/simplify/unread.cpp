// Where only a part of a result is read, the ops before it make only that part: a classifier's last
// layer for one token, the logits of the last position, or the pixels that a crop keeps.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/parts.h"

namespace modelwhy::passes {
namespace {

size_t skip_unread_parts(Graph& graph, const Options& options, Ledger& ledger) {
  if (std::ranges::count(graph.ops, Kind::Slice, &Op::kind) == 0) return 0;
  Rewriter rewriter(graph, options, ledger);
  const Demand demand = Demand::of_method(graph, rewriter.flow());
  PartBuilder parts(demand);
  for (const Op& op : graph.ops) {
    if (end_slice_of(graph, op).value_or(EndSlice()).position < 0) parts.last_taker = &op;
  }
  return rewriter.sweep([&](Rewriter& r, const Op& op) {
    const Demand::Work* work = demand.reading_narrowed(static_cast<OpId>(&op - graph.ops.data()));
    if (work == nullptr) return;
    parts.begin();
    parts.replace(r, op, parts.result_of(r, op, *work));
  });
}

}  // namespace

const Pass kUnread = {
    .info = {.name = "unread",
             .description = "slices moved before the layers whose results they cut",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = skip_unread_parts};

}  // namespace modelwhy::passes
