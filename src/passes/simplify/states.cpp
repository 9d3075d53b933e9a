// A cache update is exported as new = index_put(cache, ...) and then cache.copy_(new), which copies
// the whole cache twice. Planning `new` at the cache's own address makes both copies vanish: the
// kernel's first step is a memcpy of its input to its output, which returns at once if they are
// one.

#include <algorithm>

#include "ir/ops/kernel_views.h"
#include "passes/pass.h"
#include "rewrite/dead_code.h"

namespace modelwhy::passes {
namespace {

// For each state, the ops that read its memory, in order.
using Readers = std::map<ValueId, std::vector<const Op*>>;

// The op whose result `write_back` copies into a state, if it can write there itself.
OpId update_behind(const Graph& graph, const Dataflow& flow, const Readers& readers,
                   const Op& write_back) {
  const auto copy = as<CopyKernel>(write_back);
  if (!copy || !write_back.is(Aten::CopyInPlace)) return kNoOp;
  const ValueId state = copy->target();
  const ValueId updated = copy->source();
  const OpId id = flow.producer(updated);
  if (graph[state].storage != Storage::State || id == kNoOp ||
      !graph[state].same_type(graph[updated]) || !graph[updated].memory.planned ||
      !flow.is_stable(updated) || flow.shares_returned_memory(updated) ||
      flow.shares_returned_memory(state)) {
    return kNoOp;
  }
  const Op& update = graph.ops[id];
  if (!update.is(Aten::IndexPut, Aten::SliceScatter) || update.operand() != state) return kNoOp;
  // Nothing may read the old contents from the update on.
  const auto is_state = [&](ValueId value) { return flow.root(value) == state; };
  if (std::ranges::count_if(update.inputs, is_state) > 1) return kNoOp;
  const bool is_read_later = std::ranges::any_of(readers.at(state), [&](const Op* reader) {
    return reader > &update && reader != &write_back;
  });
  return is_read_later ? kNoOp : id;
}

size_t update_states_in_place(Graph& graph, const Options& /*options*/, Ledger& /*ledger*/) {
  const Dataflow flow(graph);
  std::map<ValueId, ValueId> same;
  Readers readers;
  OpId last_control_flow = kNoOp;
  for (const Op& op : graph.ops) {
    if (op.is_control_flow()) last_control_flow = static_cast<OpId>(&op - graph.ops.data());
    for (const ValueId input : op.inputs) {
      if (!flow.is_stable(input)) readers[flow.root(input)].push_back(&op);
    }
  }
  for (const Op& op : graph.ops) {
    if (update_behind(graph, flow, readers, op) <= last_control_flow) continue;
    const CopyKernel copy{op};
    graph[copy.source()].memory.overwrites = copy.target();
    same[op.result()] = copy.source();
  }
  std::erase_if(graph.ops,
                [&](const Op& op) { return !op.outputs.empty() && same.contains(op.result()); });
  substitute(graph, same);
  return same.size();
}

}  // namespace

const Pass kInPlace = {.info = {.name = "in-place",
                                .description = "cache updates done in place",
                                .phase = Phase::Simplify,
                                .exactness = Exactness::Exact,
                                .repairs = "needless-copy"},
                       .body = update_states_in_place};

}  // namespace modelwhy::passes
