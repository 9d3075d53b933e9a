#pragma once

#include <map>

#include "ir/dataflow.h"

namespace modelwhy::executorch {

constexpr uint32_t kActivationArena = 1;
constexpr int64_t kSpareBytes = 64;  // XNNPACK reads a little past the end of a tensor

struct MemoryPlan {
  std::map<ValueId, int64_t> offsets;  // in the activation arena, by the value that owns the memory
  int64_t bytes = 0;
};

// Places each planned tensor so that no two that are alive together overlap.
MemoryPlan plan_memory(const Graph& graph, const Dataflow& flow);

}  // namespace modelwhy::executorch
