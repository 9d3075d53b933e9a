#pragma once

#include <vector>

#include "profile/profile.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::executorch_rules {

std::vector<RuleDoc> docs();

// The findings of one method, costliest first. No op's time is counted in two of them.
std::vector<Finding> diagnose(const Graph& graph, const OpTimes& times);
// The same, with what the whole file shows. Findings that are not about a call's time have no
// `time_ms` or `share`, and follow the timed ones of their severity.
std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times);

}  // namespace modelwhy::executorch_rules
