#pragma once

#include <vector>

#include "rules/coreml/context.h"

namespace modelwhy::coreml {

// Each dequantize, with a quantize after it that gives back its input.
std::vector<std::pair<OpId, OpId>> cancelling_pairs(const Context& context);

}  // namespace modelwhy::coreml
