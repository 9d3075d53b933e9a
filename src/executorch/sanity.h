#pragma once

#include "graph/graph.h"

namespace modelwhy::executorch {

// Fails on an op that no runtime could run, and on which costs and rewrites would go astray.
void require_sane_ops(const Graph& graph);

}  // namespace modelwhy::executorch
