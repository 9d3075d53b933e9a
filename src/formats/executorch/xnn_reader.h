#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/executorch/value_table.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {

struct XnnCall {
  Bytes blob;
  std::vector<int> arguments;
  int instruction;
  const NamedData& own_data;
  const NamedData& external_data;
};

// Why the blob can only be carried whole, or "" if its nodes can be read.
std::string xnn_obstacle(const XnnCall& call, const ValueTable& table);

// The first thing in the blob that is not in our schema, or that our runtime lacks, or "".
std::string unknown_in_blob(const Bytes& blob);

// The known types among its nodes.
std::set<const OpDef*> node_types_in(const Bytes& blob);

// What ties each node to the exported graph, in an ETRecord.
std::vector<uint32_t> debug_handles(const Bytes& blob);

// Adds an op to `graph` for each node.
void read_xnn_call(const XnnCall& call, ValueTable& table, Graph& graph);

}  // namespace modelwhy::executorch
