#pragma once

#include "graph/tensor_type.h"

namespace modelwhy::executorch {

// Between our types and the numbers of ExecuTorch's ScalarType. A number that our schema lacks is
// read as bytes, and Container::unknown_part reports it. A type that ExecuTorch lacks fails.
DType dtype_from(int scalar_type);
int scalar_type_of(DType dtype);

}  // namespace modelwhy::executorch
