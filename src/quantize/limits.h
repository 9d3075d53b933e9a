#pragma once

#include "evaluate/accuracy.h"
#include "quantize/precision.h"

namespace modelwhy::quantize {

// What holds for an output that none of the user's limits applies to.
Measures default_limits(const Allowed& allowed);

// By how much the noise must fall for all of one method's outputs to be within their limits,
// roughly. It is 1 or less just if they are.
double excess_of(const std::vector<Accuracy>& outputs, const Measures& given,
                 const Measures& defaults);

}  // namespace modelwhy::quantize
