#pragma once

#include <string>
#include <vector>

#include "tasks/compare_methods.h"
#include "tasks/outputs.h"

namespace modelwhy {

struct FileComparison {
  Overview before;  // of the files
  Overview after;
  // Those that both have. What got slower or gained a finding is first; then the worst of B.
  std::vector<Comparison> methods;
  size_t main = 0;  // the place of the one that the JSON leads with
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;

  Workload workload;
  TimeChange total;                // of the workload
  std::string no_total;            // why several methods have none, if so
  std::vector<std::string> notes;  // on the files; each method has its own too

  std::optional<OutputChange> outputs;  // only from compare_with_outputs()

  size_t calls_of(const Comparison& method) const {
    return workload.calls_of(method.after.overview.method);
  }
};

// Methods are paired by name. If the two share no name, their main methods are compared. Those that
// run here are also timed in turns, unless `may_run` is off.
FileComparison compare(const ModelOptions& before, const ModelOptions& after);
// The same, and how their outputs differ, if inputs were given and they may be run.
FileComparison compare_with_outputs(const ModelOptions& before, const ModelOptions& after);

}  // namespace modelwhy
