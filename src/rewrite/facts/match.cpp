#include "rewrite/facts/match.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"

namespace modelwhy::passes {

bool is_plain_float(const Value& value) {
  return value.is_tensor() && !value.quantization &&
         (value.dtype == DType::F32 || value.dtype == DType::F16);
}

bool is_movable_by_node(const Value& value) {
  return is_plain_float(value) || (value.quantization && bits_of(value.dtype) == 8 &&
                                   value.quantization->scheme == Quantization::Scheme::PerTensor);
}

std::string_view function_of(const Graph& graph, const Op& op) {
  if ((op.kind != Kind::Unary && op.kind != Kind::Binary) ||
      !is_plain_float(graph[op.outputs.at(0)]))
    return "";
  if (op.is_xnnpack()) {
    return op.type != "Clamp" && executorch::has_fused_clamp(op) ? std::string_view() : op.type;
  }
  const Attr* alpha = op.kind == Kind::Binary ? op.find("alpha") : nullptr;
  if (alpha != nullptr && (!alpha->is_number() || alpha->as_number() != 1)) return "";
  return executorch::find_kernel(op.name)->node;
}

bool quantizes_activations(const Graph& graph) {
  return std::ranges::any_of(graph.ops, [&](const Op& op) {
    return op.type.starts_with("quantize_") ||
           (!op.outputs.empty() && graph[op.outputs[0]].quantization);
  });
}

bool is_reshaping(const Op& op) { return op.kind == Kind::View || op.kind == Kind::Reshape; }

ValueId behind_reshapes(const Graph& graph, const Dataflow& flow, ValueId value) {
  while (const Op* op = flow.defining_op(value)) {
    if (op->inputs.empty()) break;
    const bool is_copy =
        (op->kind == Kind::Copy || op->kind == Kind::Expand || op->kind == Kind::Cast) &&
        op->find("target") == nullptr && graph[op->inputs[0]].same_type(graph[value]);
    if (!is_copy && !is_reshaping(*op)) break;
    value = op->inputs[0];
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
  if (op.type == "zeros" || op.type == "ones") return op.type == "ones" ? 1 : 0;
  const Attr* filling = op.find("value");
  if (filling == nullptr || !filling->is_number()) return {};
  const double number = filling->as_number();  // which the kernel converts to its result's type
  const DType dtype = graph[value].dtype;
  if (dtype > DType::F64) return {};
  if (dtype == DType::Bool) return number != 0 ? 1 : 0;
  return is_float(dtype) ? number : std::trunc(number);
}

bool keeps_memory_order(const Ints& shape, const Ints& order) {
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return shape.at(axis) == 1; });
  return std::ranges::is_sorted(moved);
}

size_t axis_of(int64_t dim, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (dim < -count || dim >= count) fail("no axis {} in rank {}", dim, rank);
  return dim < 0 ? dim + count : dim;
}

Ints reduced_axes(const Op& kernel, size_t rank) {
  const Attr& dim = kernel.attr("dim");
  Ints axes = dim.is_number() ? Ints{dim.as_int()} : dim.as_ints();
  for (int64_t& axis : axes) axis = static_cast<int64_t>(axis_of(axis, rank));
  std::ranges::sort(axes);
  return axes.empty() ? identity_order(rank) : axes;
}

}  // namespace modelwhy::passes
