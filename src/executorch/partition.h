#pragma once

#include "executorch/container.h"
#include "graph/graph.h"

namespace modelwhy::executorch {

// Replaces the graph's XNNPACK nodes by opaque calls of finished blobs, and puts its ops in their
// final order. The weights that the blobs hold are added to `named_data`.
void form_delegate_calls(Graph& graph, NamedData& named_data);

// How many calls of XNNPACK that would make.
size_t count_xnnpack_calls(Graph graph);

}  // namespace modelwhy::executorch
