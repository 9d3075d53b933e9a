#pragma once

#include <vector>

#include "graph/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

// For each of XNNPACK's operators, the position in `nodes` of the node that it ran, or -1.
//
// Events carry no node id. XNNPACK keeps the nodes' order, but drops some (fused clamps, merged
// reshapes), adds some (packing, conversions) and rewrites others, so this is a heuristic: the
// alignment by name that matches the most.
std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<Step::Inner>& operators);

}  // namespace modelwhy::executorch
