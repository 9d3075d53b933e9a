#pragma once

#include "formats/executorch/allowance.h"
#include "formats/executorch/container.h"
#include "ir/graph.h"

namespace modelwhy::vulkan {

struct Sources {
  const executorch::NamedData& own;
  const executorch::NamedData& external;
  executorch::Allowance allowance;
};

// The ops that an opaque Vulkan call stands for. Adds their values to `graph`, and changes nothing
// else in it. Each copy to the CPU has the call's own argument as its output.
std::vector<Op> read_call(const Op& call, Graph& graph, Sources& sources);

}  // namespace modelwhy::vulkan
