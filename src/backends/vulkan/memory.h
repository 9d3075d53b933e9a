#pragma once

#include "ir/graph.h"

namespace modelwhy::vulkan {

// What a method's Vulkan calls hold on the GPU from its load on. No call shares any with another.
// Padding of weights, and what shaders need for themselves, is not counted.
struct GpuMemory {
  int64_t weight_bytes = 0;
  int64_t tensor_bytes = 0;   // as the payloads plan them
  int64_t staging_bytes = 0;  // through which inputs and outputs pass
};

GpuMemory gpu_memory_of(const Graph& graph);

}  // namespace modelwhy::vulkan
