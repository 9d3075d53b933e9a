#pragma once

#include "tasks/explain.h"

namespace modelwhy {

// Splits the user's time among the methods of a known workload, or else takes it to be of the
// first method.
Wall split_wall(const WallOptions& options, const std::vector<Explanation>& methods,
                const Workload& workload);

}  // namespace modelwhy
