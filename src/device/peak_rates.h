#pragma once

#include "device/runner.h"
#include "profile/profile.h"
#include "target/target.h"

namespace modelwhy {

// Times XNNPACK on products that arithmetic, memory and the cache bound in turn.
PeakRates measure_peak_rates(const RunOptions& options, bool with_int8);

// All the rates that predictions need, in a few seconds.
Target measure_target(const RunOptions& options);

}  // namespace modelwhy
