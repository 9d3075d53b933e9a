#pragma once

#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {

// Advises, for the costly ones among the finding's ops, the form of each that XNNPACK takes or that
// needs no copy. Of those that have none, it says whether `fix` helps.
void advise_forms(const Context& context, Finding& finding);

}  // namespace modelwhy::executorch_rules
