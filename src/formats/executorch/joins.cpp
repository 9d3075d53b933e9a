#include "formats/executorch/joins.h"

#include <algorithm>

#include "ir/ops/nodes.h"

namespace modelwhy::executorch {

std::map<ValueId, JoinedPlace> joined_places(const Graph& graph, const Dataflow& flow) {
  std::map<ValueId, JoinedPlace> places;
  for (const Op& op : graph.ops) {
    if (op.kind != Kind::Join) continue;
    int64_t offset = 0;
    for (const ValueId part : op.inputs) {
      const ValueId root = flow.root(part);
      const OpId maker = flow.producer(root);
      if (maker != kNoOp && graph.ops[maker].kind != Kind::Join && graph[root].memory.planned &&
          flow.is_stable(root) && !graph[root].dynamic)
        places.try_emplace(root, op.result(), offset);
      offset += graph[part].bytes();
    }
  }
  return places;
}

void copy_unplaced_parts(Graph& graph) {
  if (std::ranges::count(graph.ops, Kind::Join, &Op::kind) == 0) return;
  const Dataflow flow(graph);
  const std::map<ValueId, JoinedPlace> places = joined_places(graph, flow);
  std::vector<Op> ops;
  for (Op op : graph.ops) {
    int64_t offset = 0;
    for (size_t slot = 0; op.kind == Kind::Join && slot < op.inputs.size(); ++slot) {
      const Value& part = graph[op.inputs[slot]];
      const auto place = places.find(flow.root(op.inputs[slot]));
      if (place == places.end() || place->second.whole != op.result() ||
          place->second.offset != offset) {
        Op& copy = ops.emplace_back(xnn_op(
            Xnn::StaticSlice, {op.inputs[slot]},
            {Attr::of_ints("offsets", Ints(part.rank())), Attr::of_ints("sizes", part.shape)}));
        op.inputs[slot] = graph.add(
            {.dtype = part.dtype, .shape = part.shape, .quantization = part.quantization});
        copy.outputs = {op.inputs[slot]};
        copy.stretch = op.stretch;
      }
      offset += part.bytes();
    }
    ops.push_back(std::move(op));
  }
  graph.ops = std::move(ops);
}

}  // namespace modelwhy::executorch
