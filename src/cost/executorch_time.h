#pragma once

#include "ir/graph.h"
#include "profile/profile.h"

// Times predicted from a graph alone. They rank ops and tell whether a repair gains; they are not
// the times of any device.
namespace modelwhy {

OpTimes predicted_times(const Graph& graph);

}  // namespace modelwhy
