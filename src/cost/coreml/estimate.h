#pragma once

#include "analysis/work.h"
#include "cost/coreml/chip.h"
#include "formats/coreml/node.h"

namespace modelwhy::coreml {

// What Core ML's planner would estimate for an op on each device, in milliseconds, whether the
// device supports it or not. Estimates decide placement; they are not timings.
PerDevice<double> estimates_ms(const Node& node, const Work& work, const Chip& chip);

}  // namespace modelwhy::coreml
