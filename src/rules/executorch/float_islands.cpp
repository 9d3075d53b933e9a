#include <algorithm>

#include "analysis/work.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

void mark_weight_work(const Graph& graph, const Dataflow& flow, const Op& op,
                      std::vector<bool>& marked) {
  for (const ValueId input : op.inputs) {
    const OpId maker = flow.producer(input);
    if (maker == kNoOp || marked[maker] || !flow.is_input_independent(input)) continue;
    marked[maker] = true;
    mark_weight_work(graph, flow, graph.ops[maker], marked);
  }
}

}  // namespace

bool is_quantizing(const Graph& graph, const Op& op) {
  return op.type.starts_with("quantize_") ||
         (op.type == "Convert" && graph[op.outputs.at(0)].quantization &&
          is_float(graph[op.inputs.at(0)].dtype));
}

std::vector<bool> float_islands(const Graph& graph, const Dataflow& flow) {
  std::vector<bool> marked(graph.ops.size());
  std::vector<bool> dequantized(graph.values.size());
  std::vector<OpId> conversions;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Op& op = graph.ops[id];
    if (op.outputs.empty()) continue;
    const bool is_constant = flow.is_input_independent(op.outputs[0]);
    const bool dequantizes = op.type.starts_with("dequantize_");
    const bool quantizes = op.type.starts_with("quantize_");
    // Weights that were never folded are the cause there, and the islands only follow.
    if (is_constant && is_quantizing(graph, op)) return std::vector<bool>(graph.ops.size());
    if (!is_constant && (dequantizes || quantizes || op.type.starts_with("choose_qparams")))
      conversions.push_back(id);
    const bool is_inside =
        std::ranges::any_of(op.inputs, [&](ValueId input) { return dequantized[input]; });
    for (const ValueId output : op.outputs) {
      dequantized[output] =
          is_float(graph[output].dtype) && (is_inside || (dequantizes && !is_constant));
    }
    if (!is_inside || !op.is_kernel() || !is_matmul_or_conv(op.kind)) continue;
    marked[id] = true;
    mark_weight_work(graph, flow, op, marked);
  }
  if (std::ranges::count(marked, true) == 0) return marked;
  for (const OpId id : conversions) marked[id] = true;
  return marked;
}

}  // namespace modelwhy::executorch_rules
