#include "backends/vulkan/nodes.h"

#include <algorithm>

#include "base/text.h"
#include "ir/ops/kernels.h"

namespace modelwhy::vulkan {
namespace {

constexpr std::string_view kInt8Linear = "input input_scale input_zero weight";
constexpr std::string_view kInt8Convolution =
    "input input_scale input_zero weight sums scales output_scale output_zero bias kernel_size "
    "stride padding dilation groups";

// By type, those that no kernel describes. Most are of backends/vulkan/custom_ops_lib.py.
// clang-format off
constexpr OpDef kOwnNodes[] = {
    {"prepack", Kind::View, "self"},
    {"hardshrink", Kind::Unary, "self"},
    {"hardswish", Kind::Unary, "self"},
    {"log10", Kind::Unary, "self"},
    {"round", Kind::Unary, "self"},
    {"q8ta_relu", Kind::Unary, "self"},
    {"q8ta_add", Kind::Binary, "self other"},
    {"swiglu", Kind::Binary, "self other"},
    {"bitwise_not", Kind::Compare, "self"},
    {"bitwise_or", Kind::Compare, "self other"},
    {"conv_with_clamp", Kind::Convolution,
     "input weight bias stride padding dilation transposed output_padding groups"},
    {"q8ta_conv2d", Kind::Convolution, kInt8Convolution},
    {"q8ta_conv2d_dw", Kind::Convolution, kInt8Convolution},
    {"q8ta_conv2d_pw", Kind::Convolution, kInt8Convolution},
    {"q8ta_conv2d_transposed", Kind::Convolution,
     "input input_scale input_zero weight sums scales output_scale output_zero bias kernel_size "
     "stride padding output_padding dilation groups"},
    {"_weight_int8pack_mm", Kind::Linear, "input weight"},
    {"linear_dq8ca_q4gsw", Kind::Linear, kInt8Linear},
    {"linear_q4gsw", Kind::Linear, "input weight"},
    {"linear_q8ta_q8csw", Kind::Linear, kInt8Linear},
    {"linear_qcs4w", Kind::Linear, "input weight"},
    {"q8ta_linear", Kind::Linear, kInt8Linear},
    {"q8ta_linear_gemv", Kind::Linear, kInt8Linear},
    {"max_pool2d", Kind::Pool, "self kernel_size stride padding dilation ceil_mode"},
    {"choose_qparams_affine", Kind::Reduce, "self"},
    {"rms_norm", Kind::Norm, "input weight eps"},
    {"embedding_q4gsw", Kind::Gather, "table scales group_size index"},
    {"update_cache", Kind::Copy, "self target"},
    {"arange", Kind::Fill, "start end step"},
    {"ones_like", Kind::Fill, "self"},
    {"zeros_like", Kind::Fill, "self"},
    {"custom_sdpa", Kind::Other, "query key value"},
    {"sdpa", Kind::Other, "query key value"},
    {"sdpa_with_kv_cache", Kind::Other, "query new_key new_value key value"},
};
// clang-format on

OpDef description_of(std::string_view name) {
  const std::string type = type_of(name);
  const auto* own = std::ranges::find(kOwnNodes, type, &OpDef::name);
  if (own != std::end(kOwnNodes)) return *own;
  if (name == "aten.pow.Tensor_Tensor") return {"", Kind::Binary, "self other"};
  const OpDef* kernel = executorch::find_kernel_of_type(type);
  return kernel != nullptr ? *kernel : OpDef{"", Kind::Other};
}

}  // namespace

// Ops of the edge dialect have a scope and an overload, others at most an overload.
std::string type_of(std::string_view name) {
  const std::vector<std::string> parts = split(name, '.');
  return parts.empty() ? "" : parts[parts.size() > 2 ? 1 : 0];
}

Kind kind_of(std::string_view name) { return description_of(name).kind; }

std::vector<std::string> arguments_of(std::string_view name) {
  return split(description_of(name).arguments, ' ');
}

std::string layout_of(const Op& op) {
  const Attr* layout = is_in_call(op) ? op.find(kLayout) : nullptr;
  if (layout == nullptr) return "";
  return changes_layout(op) ? op.attr(kOldLayout).text + " -> " + layout->text : layout->text;
}

int64_t transferred_bytes(const Graph& graph, const Op& transfer) {
  return graph[transfer.type == kCopyToGpu ? transfer.inputs.at(0) : transfer.outputs.at(0)]
      .bytes();
}

std::vector<Call> calls_in(const Graph& graph) {
  std::vector<Call> calls;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    if (!is_in_call(graph.ops[id])) continue;
    if (calls.empty() || graph.ops[calls.back().begin].instruction != graph.ops[id].instruction)
      calls.push_back({id});
    calls.back().end = id + 1;
  }
  return calls;
}

}  // namespace modelwhy::vulkan
