#pragma once

#include <vector>

#include "rules/catalog.h"
#include "rules/coreml/context.h"
#include "rules/finding.h"

namespace modelwhy::coreml {

std::vector<RuleDoc> rule_docs();

// Wrong results first, then the gravest, and the costliest among equals.
std::vector<Finding> diagnose(Context context);

}  // namespace modelwhy::coreml
