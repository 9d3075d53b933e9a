#pragma once

#include "quantize/bench.h"
#include "quantize/equalize.h"
#include "quantize/regions.h"

namespace modelwhy::quantize {

using Ranges = std::map<ValueId, Quantization>;

// The steps of the tensors that these ops read and write, as `scaling` leaves them. They hold
// whichever of the ops become int8. A tensor that has no usable range is left out.
Ranges calibrate_ranges(const Graph& graph, const Dataflow& flow, const OpSet& ops,
                        const Scaling& scaling, const Bench& bench);

// Whether an op that is no layer has steps that XNNPACK takes.
bool has_ranges(const Op& op, const Ranges& ranges);

// Those of the ops whose tensors stay well within fp16's range on the samples.
OpSet within_half_range(const Graph& graph, OpSet ops, const Bench& bench);

}  // namespace modelwhy::quantize
