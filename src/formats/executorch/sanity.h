#pragma once

#include "ir/graph.h"

namespace modelwhy::executorch {

// Fails on an op or a size that no runtime could run with, and on which costs and rewrites would go
// astray.
void require_sane(const Graph& graph);

}  // namespace modelwhy::executorch
