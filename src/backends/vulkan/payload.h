#pragma once

#include <string>

#include "ir/value.h"

namespace vkgraph {
struct VkGraph;
struct VkTensor;
struct VkValue;
}  // namespace vkgraph

namespace modelwhy::vulkan {

// The verified parts of a Vulkan delegate's payload.
class Blob {
 public:
  // Fails if it is damaged, or has a part that our schema lacks.
  explicit Blob(const Bytes& payload);

  const vkgraph::VkGraph& graph() const { return *graph_; }
  size_t graph_bytes() const { return flatbuffer_.size(); }
  const Bytes& constants() const { return constants_; }
  const vkgraph::VkValue& value(int64_t id) const;

 private:
  Bytes flatbuffer_;
  Bytes constants_;
  const vkgraph::VkGraph* graph_ = nullptr;
};

// Its dtype and shape.
Value tensor_type(const vkgraph::VkTensor& tensor);
// "texture/channels": its storage, and the axis or block that is packed. "" if the runtime chooses.
std::string layout_name(const vkgraph::VkTensor& tensor);
// With the packed axes filled up to a multiple of 4.
int64_t padded_bytes(const vkgraph::VkTensor& tensor);
// Of the buffer through which it passes to or from the CPU.
int64_t staging_bytes(const vkgraph::VkTensor& tensor);

}  // namespace modelwhy::vulkan
