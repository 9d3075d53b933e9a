#include "size/workspace.h"

#include <algorithm>

#include "formats/executorch/pointer_tables.h"
#include "ir/ops/views.h"

namespace modelwhy::size {

int64_t scratch_bytes(const Graph& graph, const Op& op) {
  if (executorch::has_transient_table(op)) return executorch::table_bytes(graph, op);
  if (const auto matmul = as<MatMulOp>(op))
    return graph[matmul->rhs()].marks.inside_delegate ? 0 : graph[matmul->rhs()].bytes();
  const auto layer = as<LayerOp>(op);
  return layer && !executorch::is_packed_at_load(graph, op, 1) ? graph[layer->weight()].bytes() : 0;
}

std::vector<ValueId> reusable_operands(const Graph& graph, const Dataflow& flow, const Op& op) {
  constexpr Kind kInPlace[] = {Kind::Unary, Kind::Binary, Kind::Copy, Kind::Softmax, Kind::Reshape};
  if (!op.is_xnnpack() || std::ranges::count(kInPlace, op.kind) == 0 ||
      !flow.has_one_use(op.result()))
    return {};
  std::vector<ValueId> operands = op.inputs;
  std::erase_if(operands, [&](ValueId operand) {
    return !flow.has_one_use(operand) || graph[operand].bytes() != graph[op.result()].bytes();
  });
  return operands;
}

}  // namespace modelwhy::size
