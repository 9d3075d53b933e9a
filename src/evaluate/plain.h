#pragma once

#include "ir/value.h"

namespace modelwhy {

// The same numbers as `dtype`, with the axes in their logical order. A bare number becomes a
// scalar. Integers are truncated and clamped.
Value plain_tensor(const Value& value, DType dtype);

}  // namespace modelwhy
