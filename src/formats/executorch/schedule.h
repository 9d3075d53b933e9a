#pragma once

#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::executorch {

// A run of kernels, or one call of XNNPACK.
struct Stage {
  bool is_xnnpack = false;
  std::vector<OpId> ops;
};

// Orders the ops into as few XNNPACK calls as their dependencies and stretches allow, except that
// each step of a recurrence gets its own, and that calls with many weights are cut to load in
// little memory.
//
// A floating view is listed where its source is. An op whose result cannot leave a delegate is not
// listed: each call that needs the result computes it.
std::vector<Stage> schedule(const Graph& graph, const Dataflow& flow);

// The inputs of `op`, with each one that cannot leave a delegate replaced by its own sources.
std::vector<ValueId> scheduled_inputs(const Graph& graph, const Dataflow& flow, const Op& op);

}  // namespace modelwhy::executorch
