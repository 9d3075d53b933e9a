// The rules are those of backends/xnnpack/partition/config/.

#include "formats/executorch/refusal.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

bool has_config(const Op& op) {
  // clang-format off
  static const std::set<std::string_view> kTypes = {
      "_clone_dim_order", "_native_batch_norm_legit_no_training", "_softmax", "_to_dim_order_copy",
      "abs", "add", "addmm", "avg_pool2d", "bmm", "cat", "ceil", "clamp", "clone",
      "constant_pad_nd", "convolution", "cos", "div", "elu", "exp", "floor", "gelu", "hardtanh",
      "leaky_relu", "linear", "log", "max", "max_pool2d_with_indices", "maximum", "mean", "minimum",
      "mm", "mul", "neg", "permute_copy", "pow", "relu", "rsqrt", "sigmoid", "sin", "slice_copy",
      "sqrt", "sub", "tanh", "unsqueeze_copy", "upsample_bilinear2d", "view_copy"};
  // clang-format on
  return kTypes.contains(op.type);
}

std::string tensor_refusal(const Graph& graph, const Op& op) {
  std::vector<ValueId> values = op.inputs;
  values.push_back(op.outputs[0]);
  for (const ValueId id : values) {
    const Value& value = graph[id];
    if (!value.is_tensor()) return "one of its arguments is a size known only at run time";
    if (value.dtype == DType::BF16) return "bf16 needs the partitioner's enable_bf16";
    if (value.dtype != DType::F32 && value.dtype != DType::F16) {
      return fmt::format("it works on {}, and XNNPACK takes only floats and quantized tensors",
                         name_of(value.dtype));
    }
    if (value.dtype != graph[values[0]].dtype) return "it mixes or changes dtypes";
    if (value.rank() > kMaxXnnRank) return "it has a tensor of more than 6 axes";
    if (value.elements() == 0) return "it has an empty tensor";
  }
  return "";
}

std::string weight_refusal(const Graph& graph, const Dataflow& flow, const Op& op) {
  for (const char* name : {"weight", "bias"}) {
    const ValueId weight = op.input(name);
    if (weight == kNoValue || graph[weight].is_constant() ||
        graph[weight].storage == Storage::External)
      continue;
    if (flow.is_input_independent(weight))
      return fmt::format("its {} is computed from constants, not stored", name);
    if (op.type == "mm" && flow.is_input_independent(op.input("input"))) {
      return "its weight is on the left (W @ x), and XNNPACK wants a stored weight on the right";
    }
    return fmt::format("its {} is computed at run time", name);
  }
  return op.kind == Kind::Convolution && graph[op.inputs[0]].rank() > 4 ? "it is a 3-D convolution"
                                                                        : "";
}

std::string pool_refusal(const Graph& graph, const Dataflow& flow, const Op& op) {
  const bool rounds_up = op.integer("ceil_mode") != 0;
  if (op.type == "avg_pool2d") {
    if (rounds_up) return "it uses ceil_mode";
    if (op.integer("count_include_pad") != 0 &&
        std::ranges::any_of(op.ints("padding"), std::identity())) {
      return "it counts padding in the average (count_include_pad)";
    }
    return op.attr("divisor_override").is_number() ? "it overrides the divisor" : "";
  }
  const Ints stride = op.ints("stride");
  const Ints window = op.ints("kernel_size");
  if (!stride.empty() && !window.empty() &&
      (stride.front() > window.front() || stride.back() > window.back())) {
    return "its stride is larger than its window";
  }
  if (rounds_up && graph[op.inputs[0]].dynamic) return "it uses ceil_mode on a dynamic shape";
  return flow.is_unused(op.outputs.back()) ? "" : "its indices are used";
}

std::string argument_refusal(const Graph& graph, const Dataflow& flow, const Op& op) {
  const Value& input = graph[op.inputs[0]];
  const Value& output = graph[op.outputs[0]];
  const auto is_last = [&](int64_t axis, const Value& of) {
    return axis == -1 || axis + 1 == std::ssize(of.shape);
  };
  const auto when = [](bool refused, const char* reason) { return refused ? reason : ""; };

  if (op.kind == Kind::Convolution || op.kind == Kind::Linear || op.type == "mm")
    return weight_refusal(graph, flow, op);
  if (op.kind == Kind::Pool) return pool_refusal(graph, flow, op);
  if (op.kind == Kind::Copy || op.kind == Kind::Cast)
    return when(input.dim_order != output.dim_order, "it changes the dim order");
  if (op.kind == Kind::Norm)
    return "it follows no convolution or linear layer that it could be fused into";
  if (op.type == "add" || op.type == "sub")
    return when(op.number("alpha") != 1, "its alpha is not 1");
  if (op.type == "pow")
    return when(op.attr("exponent").integer != 2, "its exponent is not the integer 2");
  if (op.type == "gelu") return when(input.dtype == DType::F16, "it is fp16");
  if (op.type == "elu")
    return when(op.number("scale") != 1 || op.number("input_scale") != 1, "it has a scale");
  if (op.type == "_softmax")
    return when(!is_last(op.integer("dim"), input), "it is not over the last axis");
  if (op.type == "unsqueeze_copy")
    return when(!is_last(op.integer("dim"), output), "the new axis is not the last");
  if (op.type == "max")
    return when(input.rank() != 4 || !flow.is_unused(op.outputs.back()),
                "it is not 4-D, or its indices are used");
  if (op.type == "cat")
    return when(std::set(op.inputs.begin(), op.inputs.end()).size() < 2,
                "it joins fewer than two different tensors");
  if (op.type == "upsample_bilinear2d") return when(output.dynamic, "its output size is dynamic");
  if (op.type == "constant_pad_nd") {
    return when(std::ranges::any_of(op.ints("pad"), [](int64_t size) { return size < 0; }),
                "its padding is negative");
  }
  if (op.type == "slice_copy")
    return op.integer("step") != 1 ? "its step is not 1"
                                   : when(input.dynamic, "its input has a dynamic shape");
  if (op.type == "mean") {
    const bool is_global_pool = input.rank() == 4 && op.ints("dim").size() == 2 &&
                                output.rank() == 4 &&
                                output.logical_shape()[2] * output.logical_shape()[3] == 1;
    return when(!is_global_pool, "it is not over the last two axes of a 4-D tensor, with keepdim");
  }
  return "";
}

}  // namespace

std::string refusal(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.kind >= Kind::View) return "";
  if (op.name.starts_with("quantized_decomposed::") && op.kind == Kind::Cast) {
    return "it is not part of a quantized pattern that XNNPACK took";
  }
  if (op.kind == Kind::Binary && op.name.ends_with(".Scalar_out"))
    return "the partitioner has no rule for arithmetic with a scalar";
  if (!has_config(op) || op.kind == Kind::Other || op.inputs.empty())
    return fmt::format("the partitioner has no rule for {}", op.type);
  if (std::string reason = tensor_refusal(graph, op); !reason.empty()) return reason;
  try {
    return argument_refusal(graph, flow, op);
  } catch (const Error&) {
    return "one of its arguments is not a plain number";
  }
}

}  // namespace modelwhy::executorch
