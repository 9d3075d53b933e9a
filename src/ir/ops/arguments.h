#pragma once

#include "ir/op.h"

// Completing a call of a kernel, whose `attrs` hold its arguments in order.
namespace modelwhy::executorch {

// Gives them the names of the kernel's row. Fails if they are too few.
void name_arguments(Op& kernel);
// A call ends with its `out` tensors, and then with what it returns.
void add_result_arguments(Op& kernel, size_t results);

}  // namespace modelwhy::executorch
