#include "formats/executorch/views.h"

#include <algorithm>

#include "formats/executorch/value_table.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {

bool may_be_lent(const Graph& graph, const Dataflow& flow, ValueId value) {
  return !graph[value].memory.planned ||
         std::ranges::any_of(flow.consumers(value),
                             [&](OpId reader) { return graph.ops[reader].kind == Kind::Move; });
}

bool view_needs_instruction(const Graph& graph, const Dataflow& flow, const Op& view) {
  const ValueId owner = flow.root(view.inputs[0]);
  return graph[view.outputs[0]].dynamic || may_be_lent(graph, flow, owner) ||
         graph[owner].storage == Storage::External;
}

bool is_floating_view(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.kind != Kind::View || view_needs_instruction(graph, flow, op)) return false;
  const Value& input = graph[op.inputs[0]];
  const Value& output = graph[op.outputs[0]];
  return !input.dynamic && input.dtype == output.dtype && input.same_quantization(output);
}

void float_reshapes(Graph& graph) {
  const Dataflow flow(graph);
  for (Op& op : graph.ops) {
    if (!op.is_xnnpack() || op.kind != Kind::Reshape || !flow.is_movable(op)) continue;
    const Value& input = graph[op.inputs[0]];
    if (may_be_lent(graph, flow, op.outputs[0]) || input.marks.inside_delegate ||
        cannot_leave_delegate(input))
      continue;
    // A result must not become another name for an argument or a constant.
    const bool is_computed = graph[flow.root(op.inputs[0])].storage == Storage::Computed;
    if (flow.shares_returned_memory(op.outputs[0]) && !is_computed) continue;
    Op view = view_op(op.inputs[0], op.outputs[0]);
    if (is_floating_view(graph, flow, view)) op = std::move(view);
  }
}

}  // namespace modelwhy::executorch
