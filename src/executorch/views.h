#pragma once

#include "graph/dataflow.h"

namespace modelwhy::executorch {

// Whether a view must be made at run time, by et_view. Otherwise it is a second entry in the
// method's values with the same address.
bool view_needs_instruction(const Graph& graph, const Dataflow& flow, const Op& view);

// Whether `op` is a view that belongs to neither side of a delegate's edge: outside it costs
// nothing, and inside it is a StaticReshape.
bool is_floating_view(const Graph& graph, const Dataflow& flow, const Op& op);

// Turns each StaticReshape that could be a floating view into one.
void float_reshapes(Graph& graph);

}  // namespace modelwhy::executorch
