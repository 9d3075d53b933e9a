#pragma once

#include "ir/graph.h"

namespace modelwhy::fit {

// Plans each dynamic tensor for these inputs as the largest. Fails if a smaller input could need
// more.
void lower_bounds(Graph& method, const std::vector<Value>& largest_inputs);

}  // namespace modelwhy::fit
