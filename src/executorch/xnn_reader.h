#pragma once

#include <string>
#include <vector>

#include "executorch/value_table.h"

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

// What ties each node to the exported graph, in an ETRecord.
std::vector<uint32_t> debug_handles(const Bytes& blob);

// Adds an op to `graph` for each node.
void read_xnn_call(const XnnCall& call, ValueTable& table, Graph& graph);

}  // namespace modelwhy::executorch
