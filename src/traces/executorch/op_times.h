#pragma once

#include <map>
#include <vector>

#include "graph/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

using OpsByInstruction = std::map<int32_t, std::vector<const Op*>>;
OpsByInstruction ops_by_instruction(const Graph& graph);

// The median time of each op, down to XNNPACK's nodes. Routes count by their calls. A delegate
// call whose nodes were not traced is shared out as `predicted`.
OpTimes op_times(const Graph& graph, const std::vector<Route>& routes, const OpTimes& predicted);
double share_of_calls(const Route& route, const std::vector<Route>& routes);

// For each of XNNPACK's operators, the position in `nodes` of the node that it ran, or -1.
//
// Events carry no node id. XNNPACK keeps the nodes' order, but drops some (fused clamps, merged
// reshapes), adds some (packing, conversions) and rewrites others, so this is a heuristic: the
// alignment by name that matches the most.
std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<Step::Inner>& operators);

}  // namespace modelwhy::executorch
