#include "quantize/regions.h"

#include <algorithm>

#include "cost/slow_paths.h"
#include "ir/elements.h"
#include "ir/ops/views.h"
#include "rewrite/facts/match.h"
#include "rewrite/int8_nodes.h"

namespace modelwhy::quantize {
namespace {

template <typename Test>
OpSet float_ops_where(const Graph& graph, const Dataflow& flow, Test test) {
  const auto is_single = [&](ValueId id) {
    const Value& value = graph[id];
    return passes::is_plain_float(value) && value.dtype == DType::F32 && value.elements() > 0 &&
           value.storage != Storage::External && value.rank() <= executorch::kMaxXnnRank;
  };
  OpSet ops;
  for (const Op& op : graph.ops) {
    const bool is_view = op.kind == Kind::View && op.attrs.empty() && !graph[op.result()].dynamic;
    ops.push_back((op.is_xnnpack() || is_view) && op.outputs.size() == 1 && flow.is_movable(op) &&
                  is_single(op.result()) && std::ranges::all_of(op.inputs, is_single) &&
                  !flow.is_input_independent(op.result()) && test(op));
  }
  return ops;
}

// Whether one of the op's largest operands is among `values`.
bool mainly_reads(const Graph& graph, const Op& op, const std::vector<bool>& values) {
  int64_t largest = 0;
  for (const ValueId input : op.inputs) largest = std::max(largest, graph[input].elements());
  return std::ranges::any_of(op.inputs, [&](ValueId input) {
    return values[input] && (graph[input].elements() == largest || op.kind == Kind::Concat);
  });
}

}  // namespace

OpSet ops_for_int8(const Graph& graph, const Dataflow& flow) {
  return float_ops_where(graph, flow, [&](const Op& op) {
    // One step for a constant with many values would round the small ones away.
    const auto is_usable = [&](ValueId input) {
      return !graph[input].is_constant() ||
             (op.kind == Kind::Binary && graph[input].elements() == 1);
    };
    return (passes::only_picks(op) || passes::has_int8_arithmetic(op)) &&
           std::ranges::all_of(op.inputs, is_usable) && !is_slow_in_int8(graph, op);
  });
}

// The parts of a norm stay in fp32: its squares leave fp16's range at both ends, and its sums are
// long.
OpSet ops_for_fp16(const Graph& graph, const Dataflow& flow) {
  return float_ops_where(graph, flow, [](const Op& op) {
    return passes::only_picks(op) || (passes::has_int8_arithmetic(op) && op.kind != Kind::Reduce) ||
           op.is(Xnn::BatchMatrixMultiply, Xnn::Softmax, Xnn::AvgPooling2d, Xnn::Maximum,
                 Xnn::Minimum);
  });
}

Region region_of(const Graph& graph, const Dataflow& flow, const OpSet& layers, const OpSet& able) {
  const auto count = static_cast<OpId>(graph.ops.size());
  std::vector<bool> leads_to_layer(graph.values.size());
  for (OpId id = count; id-- > 0;) {
    const Op& op = graph.ops[id];
    if (!layers[id] && !(able[id] && leads_to_layer[op.result()])) continue;
    for (const ValueId input : op.inputs) leads_to_layer[input] = true;
  }
  Region region{layers, OpSet(count)};
  std::vector<bool> is_narrow(graph.values.size());
  for (OpId id = 0; id < count; ++id) {
    const Op& op = graph.ops[id];
    if (layers[id]) region.is_alone[id] = !is_narrow[op.operand()] && !leads_to_layer[op.result()];
    if (able[id] && mainly_reads(graph, op, is_narrow) &&
        (leads_to_layer[op.result()] || passes::only_picks(op) || op.kind == Kind::Reduce))
      region.ops[id] = true;
    if (region.ops[id]) is_narrow[op.result()] = true;
  }
  // Before the first layer too, there are fewer bytes to move after the conversion.
  for (OpId id = count; id-- > 0;) {
    const Op& op = graph.ops[id];
    if (able[id] && (passes::is_reshaping(op) || op.kind == Kind::Transpose) &&
        !flow.is_returned(op.result()) &&
        std::ranges::all_of(flow.consumers(op.result()),
                            [&](OpId user) { return region.ops[user]; }))
      region.ops[id] = true;
  }
  return region;
}

}  // namespace modelwhy::quantize
