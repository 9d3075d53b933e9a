#pragma once

#include "ir/dataflow.h"

// What XNNPACK needs in its workspace besides the tensors that never leave a call. Its planner is
// in src/runtime.c and src/memory-planner.c.
namespace modelwhy::size {

// What a node needs while it runs: an operand that it packs on each call, or a transient table.
int64_t scratch_bytes(const Graph& graph, const Op& op);

// The operands whose memory a node's result may take over, if both are in the workspace.
std::vector<ValueId> reusable_operands(const Graph& graph, const Dataflow& flow, const Op& op);

}  // namespace modelwhy::size
