#pragma once

#include "graph/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

// Why `route` cannot be a run of `method`, or "" if it can. Then each step has its instruction.
std::string match_route(Route& route, const Graph& method);

}  // namespace modelwhy::executorch
