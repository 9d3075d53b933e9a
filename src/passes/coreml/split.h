#pragma once

#include <vector>

#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {

// Cuts a function into `count` that run one after the other. Each takes inputs of the whole and
// outputs of earlier parts, by name. Fails if there are too few places to cut.
std::vector<Function> split_function(Function function, size_t count);

// The type in which Core ML can pass a tensor between models without loss.
std::optional<DType> carrier_of(const Value& value, int ios_version);

}  // namespace modelwhy::coreml
