#pragma once

#include <map>
#include <vector>

#include "ir/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

using OpsByInstruction = std::map<int32_t, std::vector<const Op*>>;
OpsByInstruction ops_by_instruction(const Graph& graph);

// Of a delegate call whose contents are read.
bool is_in_open_call(const Op& op);

// The median time of each op, down to a delegate's nodes, and the rest of the median call. Routes
// count by their calls. A delegate call whose nodes were not traced is shared out as `predicted`.
OpTimes op_times(const Graph& graph, const std::vector<Route>& routes, const OpTimes& predicted);
// Sets the rest of a call from the ops of `times`. What of it is not between ops is stalls.
void set_rest_of_call(OpTimes& times, double call_ms, double between_ms);
double share_of_calls(const Route& route, const std::vector<Route>& routes);

}  // namespace modelwhy::executorch
