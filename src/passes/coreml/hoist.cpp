// Core ML's planner follows the order of the ops, so a mask that is computed in the middle of the
// first layer costs two switches of device.

#include <algorithm>

#include "ir/dataflow.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

size_t hoist_prologue(Graph& graph, const std::function<bool(const Node&)>& is_wanted) {
  const auto is_heavy = [](const Op& op) { return is_contraction(family_of(op.type)); };

  std::vector<Op>& ops = graph.ops;
  const OpId first = static_cast<OpId>(std::ranges::find_if(ops, is_heavy) - ops.begin());
  OpId end = static_cast<OpId>(ops.size());
  while (end > first && !is_heavy(ops[end - 1])) --end;

  const Dataflow flow(graph);
  std::vector<bool> may_move(ops.size());
  for (OpId i = first; i < end; ++i) {
    const Family family = family_of(ops[i].type);
    const auto is_ready = [&](ValueId id) {
      return flow.producer(id) < first || may_move[flow.producer(id)];
    };
    may_move[i] =
        ops[i].type == "const" ||
        (ops[i].pure && !is_heavy(ops[i]) && family != Family::State && family != Family::Control &&
         family != Family::Unknown && std::ranges::all_of(ops[i].inputs, is_ready));
  }
  std::vector<bool> moves(ops.size());
  size_t count = 0;
  for (OpId i = end; i-- > first;) {
    const bool leads = may_move[i] && ops[i].type != "const" && is_wanted(Node(graph, ops[i]));
    if (!leads && !moves[i]) continue;
    count += leads ? 1 : 0;
    moves[i] = true;
    for (const ValueId id : ops[i].inputs) {
      if (flow.producer(id) >= first) moves[flow.producer(id)] = true;
    }
  }
  std::vector<Op> ordered;
  ordered.reserve(ops.size());
  for (const bool is_early : {true, false}) {
    for (OpId i = 0; i < std::ssize(ops); ++i) {
      if ((i < first || moves[i]) == is_early) ordered.push_back(std::move(ops[i]));
    }
  }
  ops = std::move(ordered);
  return count;
}

}  // namespace modelwhy::coreml
