#pragma once

#include "ir/graph.h"

// An XNNPACK node that slides a window has a table with a pointer for each tap of each output
// pixel. It keeps that table, or on request builds it in the workspace on every call.
namespace modelwhy::executorch {

// Zero for an op that has none.
int64_t table_bytes(const Graph& graph, const Op& op);
// What the tables of all nodes take, were none of them transient.
int64_t pointer_table_bytes(const Graph& graph);

bool may_have_transient_table(const Op& op);
bool has_transient_table(const Op& op);
void make_table_transient(Op& node);

}  // namespace modelwhy::executorch
