#pragma once

#include <set>
#include <vector>

#include "formats/executorch/container.h"
#include "ir/graph.h"

namespace modelwhy::executorch {

// What the blobs of a file load by name.
struct HeldData {
  NamedData by_name;
  // These must not share their place in the file, since a blob holds equal bytes under another
  // name, and the weight cache tells a name from its address.
  std::set<std::string> apart;
};

// Writes `nodes` as a blob that is called with `inputs`, then `outputs`. Any other value that no
// node computes is a weight that the blob holds by name; its bytes are added to `held`.
Bytes write_xnn_blob(const Graph& graph, const std::vector<Op>& nodes,
                     const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                     HeldData& held);

// Whether the blob holds input `slot` of `node` itself. Other constants are passed as arguments,
// because runtimes before 1.4.1 free the named ones that they do not pack.
bool is_held_by_blob(const Graph& graph, const Op& node, size_t slot);

}  // namespace modelwhy::executorch
