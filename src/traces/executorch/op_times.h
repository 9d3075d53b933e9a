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

}  // namespace modelwhy::executorch
