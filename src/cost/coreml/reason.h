#pragma once

#include <string>
#include <vector>

#include "cost/coreml/plan.h"

namespace modelwhy::coreml {

// For each op, why it is not on the Neural Engine; empty if it is, or if it is not Core ML's.
std::vector<std::string> reasons_for(const Program& program, const Plan& plan);

}  // namespace modelwhy::coreml
