#pragma once

#include <optional>

#include "ir/graph.h"

// A model may store a matrix as int8 and widen it on every call. Folding does that once,
// and marks the result as `expanded`. XNNPACK's product then gets it as int8 again. It would take
// fp16 too, but a Cortex-A53 crashes as it caches such a weight.
namespace modelwhy::passes {

// A float matrix [out, in] as int8 with a scale for each row, if that loses nothing.
std::optional<Value> narrowed(const Value& matrix);

}  // namespace modelwhy::passes
