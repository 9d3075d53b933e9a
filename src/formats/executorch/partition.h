#pragma once

#include "formats/executorch/xnn_writer.h"
#include "ir/graph.h"

namespace modelwhy::executorch {

// Replaces the graph's XNNPACK nodes by opaque calls of finished blobs, and puts its ops in their
// final order. The weights that the blobs hold are added to `held`.
void form_delegate_calls(Graph& graph, HeldData& held);

// How many calls of XNNPACK that would make.
size_t count_xnnpack_calls(Graph graph);

}  // namespace modelwhy::executorch
