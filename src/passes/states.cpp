// A cache update is exported as new = index_put(cache, ...) and then cache.copy_(new), which copies
// the whole cache twice. Planning `new` at the cache's own address makes both copies vanish: the
// kernel's first step is a memcpy of its input to its output, which returns at once if they are
// one.

#include <algorithm>

#include "passes/passes.h"
#include "passes/tidy.h"

namespace modelwhy::passes {
namespace {

// The op whose result `write_back` copies into a state, if it can write there itself.
OpId update_behind(const Graph& graph, const Dataflow& flow, const Op& write_back) {
  if (write_back.type != "copy_" || write_back.inputs.size() != 2) return kNoOp;
  const ValueId state = write_back.inputs[0];
  const ValueId updated = write_back.inputs[1];
  const OpId id = flow.producer(updated);
  if (graph[state].storage != Storage::State || id == kNoOp ||
      !graph[state].same_type(graph[updated]) || !graph[updated].planned ||
      !flow.is_stable(updated) || flow.shares_returned_memory(updated) ||
      flow.shares_returned_memory(state)) {
    return kNoOp;
  }
  const Op& update = graph.ops[id];
  if ((update.name != "aten::index_put.out" && update.type != "slice_scatter") ||
      update.inputs[0] != state)
    return kNoOp;
  // Nothing may read the old contents from the update on.
  const auto is_state = [&](ValueId value) { return flow.root(value) == state; };
  if (std::ranges::count_if(update.inputs, is_state) > 1) return kNoOp;
  const bool is_read_later =
      std::any_of(graph.ops.begin() + id + 1, graph.ops.end(), [&](const Op& op) {
        return op.is_control_flow() ||
               (&op != &write_back && std::ranges::any_of(op.inputs, is_state));
      });
  return is_read_later ? kNoOp : id;
}

}  // namespace

size_t update_states_in_place(Graph& graph, const Options& /*options*/) {
  const Dataflow flow(graph);
  std::map<ValueId, ValueId> same;
  for (const Op& op : graph.ops) {
    if (update_behind(graph, flow, op) == kNoOp) continue;
    graph[op.inputs[1]].overwrites = op.inputs[0];
    same[op.outputs[0]] = op.inputs[1];
  }
  std::erase_if(graph.ops,
                [&](const Op& op) { return !op.outputs.empty() && same.contains(op.outputs[0]); });
  substitute(graph, same);
  return same.size();
}

}  // namespace modelwhy::passes
