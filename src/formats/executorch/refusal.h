#pragma once

#include <string>

#include "ir/dataflow.h"

namespace modelwhy::executorch {

// Why the exporter's XNNPACK partitioner leaves a kernel call alone, or "" if it has no reason to.
// The file does not record this; it is worked out from the partitioner's rules in ExecuTorch 1.6.
std::string refusal(const Graph& graph, const Dataflow& flow, const Op& op);

}  // namespace modelwhy::executorch
