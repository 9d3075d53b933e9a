#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy {

// What a method gives in double precision. Fails if the reference evaluator does not know one of
// its ops, or would take more than about a minute.
std::vector<Value> exact_results(const Graph& method, const std::vector<Value>& inputs);

}  // namespace modelwhy
