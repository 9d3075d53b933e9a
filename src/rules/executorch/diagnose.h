#pragma once

#include <vector>

#include "profile/profile.h"
#include "profile/workload.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::executorch_rules {

std::vector<RuleDoc> docs();

// The findings of one method and of the file, by severity and then by cost. Those that are not
// about a call's time have no `time_ms` or `share`, and follow the timed ones of their severity.
// `graph` is the method at the size that `times` are for.
std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const Workload& workload);

}  // namespace modelwhy::executorch_rules
