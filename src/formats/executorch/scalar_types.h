#pragma once

#include "ir/tensor_type.h"

namespace modelwhy::executorch {

// Between our types and the numbers of ExecuTorch's ScalarType. An unknown number is
// read as bytes, and Container::unknown_part reports it. A type that ExecuTorch lacks fails.
bool is_scalar_type(int64_t number);
DType dtype_from(int scalar_type);
int scalar_type_of(DType dtype);

}  // namespace modelwhy::executorch
