#pragma once

#include "graph/graph.h"
#include "profile/profile.h"

// Times predicted from a graph alone. They rank ops and choose between rewrites; they are not the
// times of any device.
namespace modelwhy {

// What a call of XNNPACK costs besides its nodes.
constexpr double kDelegateCallMs = 0.002;

double predicted_ms(const Graph& graph, const Op& op);

// For a graph as read from a file.
OpTimes predicted_times(const Graph& graph);

// For a graph as it would be written.
double predicted_total_ms(const Graph& graph);

}  // namespace modelwhy
