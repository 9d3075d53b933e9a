#pragma once

#include "ir/graph.h"
#include "profile/profile.h"

namespace modelwhy {

// The least time in which a machine could run a method, and each op of it.
struct Roofline {
  double least_ms = 0;  // for the products and the reading of weights, which no rewrite avoids
  double flops = 0;
  double weight_bytes = 0;
  bool is_memory_bound = false;
  std::vector<double> op_least_ms;
};

// Ops that `times` shows did not run are left out.
Roofline roofline_of(const Graph& graph, const OpTimes& times, const PeakRates& limits);

bool has_integer_matmuls(const Graph& graph);

}  // namespace modelwhy
