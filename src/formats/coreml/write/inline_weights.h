#pragma once

#include "ir/value.h"

namespace modelwhy::coreml {

// Whether a constant stands in the program, though it is large and a weight file can hold it.
bool belongs_in_weight_file(const Value& value);

}  // namespace modelwhy::coreml
