#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// A Vulkan call that has been read is a run of ops with one instruction: a copy to the GPU for each
// input tensor, its nodes, and a copy back for each output tensor. Nodes have the types, arguments
// and logical shapes of ExecuTorch's kernels. Such a graph is for reports, and is never written.
namespace modelwhy::vulkan {

constexpr std::string_view kDevice = "VulkanBackend";
constexpr std::string_view kTransferDevice = "transfer";
constexpr std::string_view kCopyToGpu = "copy_to_gpu";
constexpr std::string_view kCopyToCpu = "copy_to_cpu";

// Text attributes, such as "texture/channels": how the result lies in the GPU's memory, and how the
// input did, of a node that only changes that.
constexpr const char* kLayout = "layout";
constexpr const char* kOldLayout = "old_layout";

inline bool is_node(const Op& op) { return op.backend == kDevice && op.kind != Kind::Delegate; }
inline bool is_transfer(const Op& op) {
  return op.backend == kTransferDevice && op.kind != Kind::Delegate;
}
inline bool is_in_call(const Op& op) { return is_node(op) || is_transfer(op); }
inline bool runs_at_load(const Op& op) { return is_node(op) && op.kind == Kind::View; }
inline bool changes_layout(const Op& op) { return is_node(op) && op.find(kOldLayout) != nullptr; }

// "aten.add.Tensor" gives "add".
std::string type_of(std::string_view name);
Kind kind_of(std::string_view name);
// The names of its leading arguments.
std::vector<std::string> arguments_of(std::string_view name);

// "texture/channels", "texture/channels -> buffer/width", or "".
std::string layout_of(const Op& op);

// The size on the CPU of the tensor that a transfer copies.
int64_t transferred_bytes(const Graph& graph, const Op& transfer);

// The ops of one call, as positions in Graph::ops.
struct Call {
  size_t begin = 0;
  size_t end = 0;
};

std::vector<Call> calls_in(const Graph& graph);

}  // namespace modelwhy::vulkan
