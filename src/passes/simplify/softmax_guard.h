#pragma once

#include <optional>
#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::passes {

// where(not(any(not(scores == -inf), last axis)), 0, softmax(scores))
struct SoftmaxGuard {
  const Op* softmax = nullptr;
  // The guard's own ops: eq, logical_not, any, logical_not, where, and the fill if there is one.
  std::vector<const Op*> ops;
};

// `op` is the `where`.
std::optional<SoftmaxGuard> match_softmax_guard(const Graph& graph, const Dataflow& flow,
                                                const Op& op);

}  // namespace modelwhy::passes
