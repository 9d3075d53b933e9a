#pragma once

#include "formats/executorch/container.h"
#include "ir/graph.h"

namespace modelwhy::vulkan {

// Puts nodes in the place of each Vulkan call. One that cannot be read stays, and gets a remark.
// `external` is what the .ptd files hold.
void read_calls(Model& model, const executorch::NamedData& external);

bool has_open_calls(const Model& model);

// The graph with one opaque op for each call again, and for each of its ops, that of `graph`; for
// a call, the first.
std::pair<Graph, std::vector<size_t>> with_calls_closed(const Graph& graph);

}  // namespace modelwhy::vulkan
