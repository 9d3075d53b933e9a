#pragma once

#include <optional>

#include "analysis/operands.h"

namespace modelwhy::analysis {

// What one of the runtime's prim ops gives, if that follows from the shapes.
std::optional<Number> scalar_result(Operands& operands);

}  // namespace modelwhy::analysis
