#pragma once

#include <optional>
#include <span>

#include "ir/value.h"

namespace modelwhy::passes {

using ScaleFinder = std::optional<float> (*)(std::span<const float> row);

// A float matrix as int8, with one scale for each row. Nothing, if a row has no scale.
std::optional<Value> in_int8_steps(const Value& matrix, ScaleFinder scale_of);

}  // namespace modelwhy::passes
