#include "rules/reach.h"

namespace modelwhy {

Reach::Reach(const Graph& graph, const Dataflow& flow) : sets_(graph.values.size()) {
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const Storage storage = graph[id].storage;
    if (storage == Storage::Input && inputs_.size() < kState) {
      sets_[id].set(inputs_.size());
      inputs_.push_back(id);
    } else if (storage == Storage::Input || storage == Storage::State) {
      sets_[id].set(kState);
    }
  }
  for (const Op& op : graph.ops) {
    if (op.type == "sym_size" || op.type == "sym_numel" || op.type == "shape") continue;
    Set set;
    for (const ValueId input : op.inputs) set |= of(input);
    if (!op.pure && !is_fused_attention(op)) {
      set.set(kState);
      // An unknown op may write into a state that it is given.
      for (const ValueId input : op.inputs) {
        if (graph[flow.root(input)].storage == Storage::State) sets_[flow.root(input)] |= set;
      }
    }
    for (const ValueId output : op.outputs) sets_.at(output) |= set;
  }
}

bool is_fused_attention(const Op& op) {
  return op.type == "scaled_dot_product_attention" || op.type == "custom_sdpa" ||
         op.type == "sdpa_with_kv_cache";
}

}  // namespace modelwhy
