#pragma once

#include "profile/profile.h"
#include "run/runner.h"

namespace modelwhy {

// Times XNNPACK on products that arithmetic, memory and the cache bound in turn.
Limits measure_limits(const RunOptions& options, bool with_int8);

}  // namespace modelwhy
