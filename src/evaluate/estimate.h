#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy::reference {

// The results of a graph without inputs, quickly and with no runtime. Small ones, such as indices,
// are evaluated. The others hold made-up numbers like a trained weight's, so none may be stored.
std::vector<Value> estimate(Graph graph);

}  // namespace modelwhy::reference
