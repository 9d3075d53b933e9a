#pragma once

#include "ir/graph.h"

// Unless its window is one pixel, an XNNPACK convolution has a table with a pointer for each tap of
// each output pixel. It keeps that table, or on request builds it in the workspace on every call.
namespace modelwhy::executorch {

// What all of a method's tables take.
int64_t pointer_table_bytes(const Graph& graph);

// Has the largest tables built on every call, until that saves so many bytes or none is left. It
// cost 11% of the time of twelve 3x3 convolutions on a Zen 5. Returns how many were changed.
size_t make_tables_transient(Graph& graph, int64_t bytes_to_save);

}  // namespace modelwhy::executorch
