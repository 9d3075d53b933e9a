#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy::analysis {

// Sizes the axes of the other inputs that are one with an axis of a given input, as a mask's are
// with its tokens'. The remaining axes stay at their bounds. Returns the misfit of `at_size` if the
// method cannot take the result.
std::string share_sizes(const Graph& method, const std::vector<bool>& is_given,
                        std::vector<Value>& inputs);

}  // namespace modelwhy::analysis
