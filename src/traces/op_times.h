#pragma once

#include <vector>

#include "graph/graph.h"
#include "profile/profile.h"
#include "traces/etdump.h"

namespace modelwhy {

// The median time of each op over `calls`, down to XNNPACK's nodes.
OpTimes op_times(const Graph& graph, const std::vector<TracedCall>& calls);

// For each of XNNPACK's operators, the position in `nodes` of the node that it ran, or -1.
//
// Events carry no node id. XNNPACK keeps the nodes' order, but drops some (fused clamps, merged
// reshapes), adds some (packing, conversions) and rewrites others, so this is a heuristic: the
// alignment by name that matches the most.
std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<TracedInstruction::Operator>& operators);

}  // namespace modelwhy
