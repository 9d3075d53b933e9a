#pragma once

#include "ir/graph.h"
#include "profile/recording.h"

namespace modelwhy::executorch {

// Why `route` cannot be a run of `method`, or "" if it can. Then each step has its instruction.
std::string match_route(Route& route, const Graph& method);

// For a route that `match_route` took: how many of XNNPACK's events and nodes have no counterpart.
// That tells methods apart which differ only in their small nodes.
size_t unmatched_nodes(const Route& route, const Graph& method);

}  // namespace modelwhy::executorch
