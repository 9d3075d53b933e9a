#include "backends/vulkan/memory.h"

#include <map>
#include <set>

#include "backends/vulkan/nodes.h"
#include "backends/vulkan/payload.h"
#include "formats/executorch/flat.h"
#include "schema_generated.h"

namespace modelwhy::vulkan {
namespace {

using executorch::items_of;

void add_gpu_memory(const Blob& blob, GpuMemory& memory) {
  std::set<int64_t> packed;  // the tensors that hold a weight
  for (const vkgraph::OperatorCall* node : items_of(blob.graph().chain())) {
    if (kind_of(executorch::text_of(node->name())) == Kind::View)
      packed.insert(items_of(node->args()).back());
  }
  std::map<int32_t, int64_t> shared;  // each is as large as the largest tensor in it
  for (int64_t id = 0; const vkgraph::VkValue* value : items_of(blob.graph().values())) {
    const vkgraph::VkTensor* tensor = value->value_as_VkTensor();
    if (packed.contains(id++) || tensor == nullptr) continue;
    if (tensor->constant_id() >= 0) {
      memory.weight_bytes += tensor_type(*tensor).bytes();
    } else if (tensor->mem_obj_id() < 0) {
      memory.tensor_bytes += padded_bytes(*tensor);
    } else {
      int64_t& bytes = shared[tensor->mem_obj_id()];
      bytes = std::max(bytes, padded_bytes(*tensor));
    }
  }
  for (const auto& [object, bytes] : shared) memory.tensor_bytes += bytes;
  for (const auto* side : {blob.graph().input_ids(), blob.graph().output_ids()}) {
    for (const uint32_t id : items_of(side)) {
      if (const vkgraph::VkTensor* tensor = blob.value(id).value_as_VkTensor())
        memory.staging_bytes += staging_bytes(*tensor);
    }
  }
}

}  // namespace

GpuMemory gpu_memory_of(const Graph& graph) {
  GpuMemory memory;
  std::set<const Payload*> loaded;  // a delegate that is called twice loads once
  for (const Call& call : calls_in(graph)) {
    const Payload* payload = graph.ops[call.begin].payload.get();
    if (loaded.insert(payload).second) add_gpu_memory(Blob(payload->data), memory);
  }
  return memory;
}

}  // namespace modelwhy::vulkan
