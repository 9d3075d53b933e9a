#pragma once

#include <vector>

#include "profile/profile.h"
#include "profile/workload.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::vulkan_rules {

std::vector<RuleDoc> docs();

// The findings of a method of a .pte, with or without Vulkan. The rules for kernels and XNNPACK see
// each Vulkan call as one op, and have a say on times only where XNNPACK is called too.
std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const Workload& workload);

}  // namespace modelwhy::vulkan_rules
