#pragma once

#include "graph/tensor_type.h"

namespace modelwhy::executorch {

// Between our types and the numbers of ExecuTorch's ScalarType. Both fail on a type that the other
// side lacks.
DType dtype_from(int scalar_type);
int scalar_type_of(DType dtype);

}  // namespace modelwhy::executorch
