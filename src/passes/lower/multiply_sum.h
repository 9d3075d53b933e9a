#pragma once

#include "ir/dataflow.h"

namespace modelwhy::passes {

// If `sum` adds up a broadcast multiplication in the way of a matrix product, that multiplication.
const Op* match_multiply_sum(const Graph& graph, const Dataflow& flow, const Op& sum);

}  // namespace modelwhy::passes
