#include "rewrite/facts/match.h"

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/ops/nodes.h"

namespace modelwhy::passes {

int64_t width_of(const Value& value) { return value.rank() == 0 ? 0 : value.shape.back(); }

bool is_plain_float(const Value& value) {
  return value.is_tensor() && !value.quantization &&
         (value.dtype == DType::F32 || value.dtype == DType::F16);
}

bool is_plain_f32(const Value& value) { return is_plain_float(value) && value.dtype == DType::F32; }

bool is_movable_by_node(const Value& value) {
  return is_plain_float(value) || (value.quantization && bits_of(value.dtype) == 8 &&
                                   value.quantization->scheme == Quantization::Scheme::PerTensor);
}

Xnn function_of(const Graph& graph, const Op& op) {
  if ((op.kind != Kind::Unary && op.kind != Kind::Binary) || !is_plain_float(graph[op.result()]))
    return Xnn::None;
  if (op.is_xnnpack()) {
    return !op.is(Xnn::Clamp) && executorch::has_fused_clamp(op) ? Xnn::None : op.function();
  }
  const Attr* alpha = op.kind == Kind::Binary ? op.find("alpha") : nullptr;
  if (alpha != nullptr && (!alpha->is_number() || alpha->as_number() != 1)) return Xnn::None;
  return op.function();
}

bool quantizes_activations(const Graph& graph) {
  return std::ranges::any_of(graph.ops, [&](const Op& op) {
    return op.has(kQuantizes) || (!op.outputs.empty() && graph[op.result()].quantization);
  });
}

bool is_reshaping(const Op& op) { return op.kind == Kind::View || op.kind == Kind::Reshape; }

ValueId behind_reshapes(const Graph& graph, const Dataflow& flow, ValueId value) {
  while (const Op* op = flow.defining_op(value)) {
    if (op->inputs.empty()) break;
    const bool is_copy =
        (op->kind == Kind::Copy || op->kind == Kind::Expand || op->kind == Kind::Cast) &&
        !op->is(Aten::Copy, Aten::CopyInPlace) && graph[op->operand()].same_type(graph[value]);
    if (!is_copy && !is_reshaping(*op)) break;
    value = op->operand();
  }
  return value;
}

std::optional<double> uniform_value(const Graph& graph, const Dataflow& flow, ValueId value) {
  value = behind_reshapes(graph, flow, value);
  if (!graph[value].is_tensor()) return {};
  const OpId producer = flow.producer(value);
  if (producer == kNoOp) return uniform_element(graph[value]);
  const Op& op = graph.ops[producer];
  if (op.kind != Kind::Fill || !flow.is_stable(value)) return {};
  const std::optional<double> filling = FillKernel{op}.number();
  if (!filling) return {};
  const double number = *filling;  // which the kernel converts to its result's type
  const DType dtype = graph[value].dtype;
  if (dtype > DType::F64) return {};
  if (dtype == DType::Bool) return number != 0 ? 1 : 0;
  return is_float(dtype) ? number : std::trunc(number);
}

bool is_repeating(const Graph& graph, const Dataflow& flow, const Op& op) {
  return op.is(Xnn::Multiply) && function_of(graph, op) == Xnn::Multiply &&
         uniform_value(graph, flow, BinaryOp{op}.rhs()) == 1.0;
}

bool keeps_memory_order(const Ints& shape, const Ints& order) {
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return shape.at(axis) == 1; });
  return std::ranges::is_sorted(moved);
}

}  // namespace modelwhy::passes
