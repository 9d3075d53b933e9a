#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "rewrite/ledger.h"
#include "rewrite/options.h"

namespace modelwhy::passes {

struct PassResult {
  std::string name;
  std::string description;
  size_t count = 0;
};

// What became of a method. Ops are counted as in the file.
struct Outcome {
  std::vector<PassResult> passes;  // that changed something, in their order
  std::vector<bool> repaired;      // by op: it is gone, or has a faster form
  Ledger ledger;                   // whose refusals are only of the ops that stay
};

// Those that --skip takes, in the order that they first run.
std::vector<PassInfo> all_passes();

// Runs the passes that work on a whole model. Those on its methods come after.
void prepare(Model& model, const Options& options);
Outcome simplify(Graph& graph, const Options& options);
// The same by default, short of narrowing weights, and with no runtime: constants fold to
// estimates.
Outcome foresee(Graph& graph);
// The region of an offer in one of its forms. Nothing if that cannot be built.
std::optional<Graph> in_form(const Offer& offer, const std::string& form);
// Runs just these, and those that are required.
Outcome run_passes(Graph& graph, const Options& options, std::span<const std::string> names);

}  // namespace modelwhy::passes
