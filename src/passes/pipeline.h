#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "run/runner.h"

namespace modelwhy::passes {

struct Options {
  std::set<std::string> skip;  // names of passes, or "all"
  bool allow_int8 = false;
  int runtime_minor = 0;  // the result must run on ExecuTorch 1.x with this x
  RunOptions run;
  // Decide what would change, but neither run anything nor compute large constants.
  bool dry_run = false;
};

struct PassResult {
  std::string name;
  std::string description;
  size_t count = 0;
};

std::vector<std::string> pass_names();

// Rewrites every method. Returns the passes that changed something, in their order.
std::vector<PassResult> simplify(Model& model, const Options& options);

// For each op, whether simplify() would remove or replace it.
std::vector<bool> ops_repaired(const Graph& graph);

}  // namespace modelwhy::passes
