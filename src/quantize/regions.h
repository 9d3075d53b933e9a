#pragma once

#include <vector>

#include "ir/dataflow.h"

// Which of the ops between narrow layers become narrow too, so that no conversion lies between.
namespace modelwhy::quantize {

using OpSet = std::vector<bool>;

// Those that XNNPACK has for the type, and that lose little by it.
OpSet ops_for_int8(const Graph& graph, const Dataflow& flow);
OpSet ops_for_fp16(const Graph& graph, const Dataflow& flow);

struct Region {
  OpSet ops;       // with the layers
  OpSet is_alone;  // a layer with no other before or after it
};

Region region_of(const Graph& graph, const Dataflow& flow, const OpSet& layers, const OpSet& able);

}  // namespace modelwhy::quantize
