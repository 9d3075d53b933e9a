#pragma once

#include <cstddef>

#include "base/bytes.h"

namespace modelwhy::executorch {

// Fails unless every planned tensor of a method lies within its arena, and apart from all that are
// alive together with it. `file` is one that write_pte made, whose first `states` values keep
// their contents between calls.
void verify_memory_plan(const Bytes& file, size_t method, size_t states);

}  // namespace modelwhy::executorch
