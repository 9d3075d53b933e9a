#include "verify/reach.h"

#include <algorithm>

#include "ir/dataflow.h"

namespace modelwhy {
namespace {

Coarseness merged(const Coarseness& a, const Coarseness& b) {
  return {a.is_half || b.is_half, a.is_quantized || b.is_quantized, a.is_rounded || b.is_rounded,
          a.is_chosen || b.is_chosen};
}

Coarseness after_op(const Graph& graph, const Op& op, const Value& result,
                    const Coarseness& before) {
  const bool reads_floats = std::ranges::any_of(
      op.inputs, [&](ValueId id) { return graph[id].is_tensor() && is_float(graph[id].dtype); });
  const bool is_integer =
      result.is_tensor() && !is_float(result.dtype) && result.dtype != DType::Bool;
  const bool is_cast = op.kind == Kind::Cast || op.type.starts_with("quantize_");
  const bool chooses =
      reads_floats && result.dtype == DType::I64 && is_integer && !is_cast && !op.moves_bytes();
  const bool computes = !op.moves_bytes() && op.kind != Kind::View && !op.is_control_flow();
  Coarseness after = merged(
      before, {.is_half = computes && (result.dtype == DType::F16 || result.dtype == DType::BF16),
               .is_quantized = op.type.starts_with("quantize_") || result.quantization.has_value(),
               .is_rounded = is_cast && reads_floats,
               .is_chosen = chooses});
  after.is_rounded = is_integer && !chooses && (after.is_rounded || result.quantization);
  return after;
}

}  // namespace

std::vector<Coarseness> coarseness_of_outputs(const Graph& graph) {
  const Dataflow flow(graph);
  std::vector<Coarseness> values(graph.values.size());
  // A state or a loop carries what is written late to what is read early.
  for (std::vector<Coarseness> earlier; earlier != values;) {
    earlier = values;
    for (const Op& op : graph.ops) {
      if (op.type == "sym_size" || op.type == "sym_numel") continue;
      Coarseness before;
      for (const ValueId input : op.inputs) before = merged(before, values[input]);
      for (const ValueId output : op.outputs) {
        if (flow.is_input_independent(output)) continue;
        values[output] = merged(values[output], after_op(graph, op, graph[output], before));
        for (const ValueId root : flow.mutated_by(op)) {
          if (graph[root].storage == Storage::State || op.kind == Kind::Move)
            values[root] = merged(values[root], values[output]);
        }
      }
    }
  }
  std::vector<Coarseness> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueId output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace modelwhy
