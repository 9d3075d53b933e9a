#pragma once

#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::passes {

// If `cast` undoes an earlier, lossless cast exactly: that cast, the ops that only move elements
// after it, and `cast` itself. Otherwise nothing.
std::vector<const Op*> match_round_trip(const Graph& graph, const Dataflow& flow, const Op& cast);

}  // namespace modelwhy::passes
