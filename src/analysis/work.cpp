#include "analysis/work.h"

#include <algorithm>

#include "backends/vulkan/nodes.h"

namespace modelwhy {
namespace {

double elements(const Value& value) { return static_cast<double>(value.elements()); }

// Kernels name their operands; XNNPACK's nodes have them in order.
const Value& operand(const Graph& graph, const Op& op, std::string_view name, size_t slot) {
  const ValueId named = op.input(name);
  return graph[named != kNoValue ? named : op.inputs.at(std::min(slot, op.inputs.size() - 1))];
}

double window_size(const Op& op) {
  if (op.find("pooling_height") != nullptr)
    return op.number("pooling_height") * op.number("pooling_width");
  const Attr* window = op.find("kernel_size");
  if (window == nullptr || window->items.empty()) return 1;
  return static_cast<double>(window->items.front().integer) *
         static_cast<double>(window->items.back().integer);
}

double convolution_flops(const Graph& graph, const Op& op) {
  const Attr* flag = op.find("transposed");
  const bool transposed = op.type == "ConvTranspose2d" || op.type.ends_with("_transposed") ||
                          (flag != nullptr && flag->integer != 0);
  // Every weight is used once for each position of the output, or of a transposed input.
  const Value& image = transposed ? operand(graph, op, "input", 0) : graph[op.outputs[0]];
  if (image.rank() < 2 || image.elements() == 0) return 0;
  if (const Attr* groups = op.find("groups");
      groups != nullptr && op.find("kernel_size") != nullptr) {
    // Vulkan's int8 filters are stored flat and padded.
    const Value& other = transposed ? graph[op.outputs[0]] : operand(graph, op, "input", 0);
    if (other.rank() < 2 || groups->integer < 1) return 0;
    return 2 * elements(image) * window_size(op) * static_cast<double>(other.shape[1]) /
           static_cast<double>(groups->integer);
  }
  const int64_t channels = op.is_xnnpack() ? image.shape.back() : image.logical_shape()[1];
  return 2 * elements(operand(graph, op, "weight", 1)) * elements(image) /
         static_cast<double>(channels);
}

// Two products, with every key: how much of a cache is filled is not known.
double attention_flops(const Graph& graph, const Op& op) {
  const ValueId keys = op.input("key");
  if (keys == kNoValue || graph[keys].rank() != 4) return 0;
  const int64_t length = graph[keys].shape[op.type == "sdpa" ? 2 : 1];
  return 4 * elements(graph[op.inputs[0]]) * static_cast<double>(length);
}

double flops_of(const Graph& graph, const Op& op) {
  if (op.inputs.empty() || op.outputs.empty()) return 0;
  const auto input = [&]() -> const Value& { return operand(graph, op, "input", 0); };
  const double made = elements(graph[op.outputs[0]]);
  switch (op.kind) {
    case Kind::Unary:
    case Kind::Binary:
    case Kind::Compare:
    case Kind::Where:
    case Kind::Cast:
      return made;
    case Kind::Convolution:
      return convolution_flops(graph, op);
    case Kind::Linear:
    case Kind::MatMul:
      return input().rank() == 0 ? 0 : 2 * made * static_cast<double>(input().shape.back());
    case Kind::Pool:
      return std::max(made * window_size(op), elements(input()));
    case Kind::Reduce:
      return elements(input());
    case Kind::Softmax:
    case Kind::Norm:
      return kNormFlops * made;
    case Kind::Resize:
      return op.type == "upsample_nearest2d" ? 0 : kBilinearFlops * made;
    default:
      return vulkan::is_node(op) ? attention_flops(graph, op) : 0;
  }
}

}  // namespace

Work work_of(const Graph& graph, const Op& op) {
  if (op.kind >= Kind::View && op.kind != Kind::Delegate) return {};
  if (vulkan::is_transfer(op))
    return {0, static_cast<double>(vulkan::transferred_bytes(graph, op))};
  double written = 0;
  double read = 0;
  for (const ValueId output : op.outputs) written += static_cast<double>(graph[output].bytes());
  for (const ValueId input : op.inputs) read += static_cast<double>(graph[input].bytes());
  if (op.kind == Kind::Slice || op.kind == Kind::Gather || op.kind == Kind::Copy ||
      op.type.starts_with("embedding"))
    read = std::min(read, written);
  return {flops_of(graph, op), op.kind == Kind::Fill ? written : read + written};
}

}  // namespace modelwhy
