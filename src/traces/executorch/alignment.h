#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

// The ops of a delegate call that share an event's time, from `first` to before `last`.
struct Owners {
  size_t first = 0;
  size_t last = 0;

  auto operator<=>(const Owners&) const = default;
};

// For each of XNNPACK's operators, the position in `nodes` of the node that it ran, or -1.
//
// Events carry no node id. XNNPACK keeps the nodes' order, but drops some (fused clamps, merged
// reshapes), adds some (packing, conversions) and rewrites others, so this is a heuristic: the
// alignment by name that matches the most.
std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<Step::Inner>& operators);

// The same for Vulkan's shaders, where a recording gives only their names.
std::vector<int> align_shaders(const std::vector<const Op*>& nodes,
                               const std::vector<std::string_view>& shaders);

}  // namespace modelwhy::executorch
