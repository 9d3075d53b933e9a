#pragma once

#include <map>

#include "ir/dataflow.h"

// A join costs nothing: the ops that make its parts write them into its result.
namespace modelwhy::executorch {

struct JoinedPlace {
  ValueId whole = kNoValue;
  int64_t offset = 0;
};

// By the root of each part that can be planned so.
std::map<ValueId, JoinedPlace> joined_places(const Graph& graph, const Dataflow& flow);

// Has a node copy each of the other parts.
void copy_unplaced_parts(Graph& graph);

}  // namespace modelwhy::executorch
