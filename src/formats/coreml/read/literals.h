#pragma once

#include <vector>

#include "base/bytes.h"
#include "ir/tensor_type.h"

namespace modelwhy::coreml {

// Whether `dtype` has the number, but for rounding or a fraction.
bool is_in_range(DType dtype, double number);
// The data of a constant that a file spells as numbers, or nothing if one is out of its range.
Bytes data_of_numbers(DType dtype, const std::vector<double>& numbers);

}  // namespace modelwhy::coreml
