#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "rewrite/options.h"

namespace modelwhy::passes {

struct PassResult {
  std::string name;
  std::string description;
  size_t count = 0;
};

// In their order, each with a count of 0.
std::vector<PassResult> all_passes();

// Rewrites every method. Returns the passes that changed something, in their order.
std::vector<PassResult> simplify(Model& model, const Options& options);

// What simplify() would make of a method, without the data of large new constants.
Graph dry_run(Graph graph);
// For each op, whether the dry run that gave `simplified` removed or replaced it.
std::vector<bool> ops_repaired(const Graph& graph, const Graph& simplified);

}  // namespace modelwhy::passes
