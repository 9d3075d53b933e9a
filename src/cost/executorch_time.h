#pragma once

#include "ir/graph.h"
#include "profile/profile.h"
#include "target/target.h"

// Times predicted from a graph alone. They rank ops, and tell whether a repair or a form gains.
namespace modelwhy {

OpTimes predicted_times(const Graph& graph, const Target& target = default_target());

}  // namespace modelwhy
