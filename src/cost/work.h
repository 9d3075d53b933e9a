#pragma once

#include "graph/graph.h"

namespace modelwhy {

// What one run of an op must do, at the upper bounds of dynamic shapes.
struct Work {
  double flops = 0;  // a multiply-add counts as two
  double bytes = 0;  // read and written
};

Work work_of(const Graph& graph, const Op& op);

}  // namespace modelwhy
