#pragma once

#include <vector>

#include "ir/graph.h"

// What a method's ops reveal about the inputs that it accepts.
namespace modelwhy {

// For each input, a number that its elements must stay below because they select from a table,
// or 0 if they select from none.
Ints index_limits(const Graph& graph);

// For each input, whether it is a float mask: one that is only added to the scores of a softmax.
std::vector<bool> additive_masks(const Graph& graph);

}  // namespace modelwhy
