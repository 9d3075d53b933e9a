#pragma once

#include "profile/breakdown.h"
#include "profile/wall.h"
#include "rules/catalog.h"
#include "rules/finding.h"

// Findings about how an ExecuTorch model was run, which no change to the file would cure.
namespace modelwhy::runtime_rules {

struct Context {
  const Graph& method;  // has no values if there is no model
  const Measurement* measured = nullptr;
  const Wall* wall = nullptr;
  const Breakdown* samples = nullptr;
};

std::vector<RuleDoc> docs();
bool is_of_run(const Finding& finding);

// Moves the time that these findings explain from the ops of `times` to its rest. The stalls of a
// busy device are taken out altogether, so that later shares are of the ops' own time.
std::vector<Finding> diagnose(const Context& context, OpTimes& times);

// What the names and times of ops show of the model's own faults.
std::vector<Finding> diagnose_without_model(const Graph& sketch, const OpTimes& times);

}  // namespace modelwhy::runtime_rules
