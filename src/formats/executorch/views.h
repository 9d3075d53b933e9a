#pragma once

#include "ir/dataflow.h"

namespace modelwhy::executorch {

// Whether the caller may give the tensor other memory. That goes for what a branch returns too:
// once it is moved to an output, it is the tensor that the next set_output() redirects.
bool may_be_lent(const Graph& graph, const Dataflow& flow, ValueId value);

// Whether a view must be made at run time, by et_view. Otherwise it is a second entry in the
// method's values with the same address.
bool view_needs_instruction(const Graph& graph, const Dataflow& flow, const Op& view);

// Whether `op` is a view that belongs to neither side of a delegate's edge: outside it costs
// nothing, and inside it is a StaticReshape.
bool is_floating_view(const Graph& graph, const Dataflow& flow, const Op& op);

// Turns each StaticReshape that could be a floating view into one.
void float_reshapes(Graph& graph);

}  // namespace modelwhy::executorch
