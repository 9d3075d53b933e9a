#pragma once

#include <vector>

#include "executorch/container.h"
#include "graph/graph.h"

namespace modelwhy::executorch {

// Writes `nodes` as a blob that is called with `inputs`, then `outputs`. Any other value that no
// node computes is a weight that the blob holds by name; its bytes are added to `named_data`.
Bytes write_xnn_blob(const Graph& graph, const std::vector<Op>& nodes,
                     const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                     NamedData& named_data);

// Whether the blob holds input `slot` of `node` itself. Other constants are passed as arguments,
// because runtimes before 1.4.1 free the named ones that they do not pack.
bool is_held_by_blob(const Graph& graph, const Op& node, size_t slot);

}  // namespace modelwhy::executorch
