#pragma once

#include <string>

#include "ir/graph.h"

// XNNPACK's weight cache, which is on by default on Android and iOS, spans the process and finds a
// packed filter by its name. So the name must stand for all that goes into the packing.
namespace modelwhy::executorch {

// Whether the op is a node whose filter XNNPACK packs at load.
bool packs_weights(const Graph& graph, const Op& op);

// The name of a constant that is read as it is stored. It follows from the bytes.
std::string stored_name(const Value& constant);

// All but the filter's bytes that decides what a layer's packed weights hold.
std::string packing_of(const Graph& graph, const Op& layer);

// The name of a layer's filter, if the file holds that itself.
std::string packed_name(const Graph& graph, const Op& layer);

}  // namespace modelwhy::executorch
