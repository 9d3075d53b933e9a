#pragma once

#include <functional>
#include <vector>

#include "profile/profile.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::vulkan_rules {

std::vector<RuleDoc> docs();

using OtherRules = std::function<std::vector<Finding>(const Model&, const Graph&, const OpTimes&)>;

// The findings of a method of a .pte. `others` are the rules that know only kernels and XNNPACK.
// They see each Vulkan call as one op, and have a say on times only where XNNPACK is called too.
std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const OtherRules& others);

}  // namespace modelwhy::vulkan_rules
