#pragma once

#include "rewrite/pass_info.h"

// These fix the order of ops and the calls of delegates, so src/fit/ applies them last of all.
namespace modelwhy::passes {

constexpr PassInfo kBands = {"bands",
                             "runs of ops done in bands of rows, or in a call of their own",
                             Phase::Target, Exactness::Rounding, "high-peak"};
constexpr PassInfo kTables = {"tables", "pointer tables built on each call, and not kept",
                              Phase::Target, Exactness::Exact};

}  // namespace modelwhy::passes
