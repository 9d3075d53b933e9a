#pragma once

#include "fit/runs.h"

namespace modelwhy::fit {

struct Step {
  Run run;
  int64_t bands = 1;

  // Of each tensor that one band holds.
  double share() const { return bands == 1 ? 1 : run.reach.share_for(bands); }
  int64_t part_of(int64_t bytes) const {
    return static_cast<int64_t>(share() * static_cast<double>(bytes));
  }
  double ms(const Target& target) const;
};

// One way to run a method. Its figures are estimates.
struct Scheme {
  std::vector<Step> steps;
  std::set<OpId> transient_tables;
  int64_t peak_bytes = 0;  // beyond the weights
  double ms = 0;
};

// `graph` is in written order, as for the runs. Of the tables, as few become transient as bring the
// peak to `most_bytes`, or nearest to it.
Scheme scheme_of(const Graph& graph, std::vector<Step> steps, const Target& target,
                 int64_t most_bytes = INT64_MAX);

Graph built(Graph graph, const Scheme& scheme);

}  // namespace modelwhy::fit
