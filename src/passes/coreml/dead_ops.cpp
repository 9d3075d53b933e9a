#include <algorithm>

#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

size_t remove_dead_ops(Function& function) {
  constexpr int64_t kLeastBytes = 1024;  // a stray parameter is no reason for a new file
  Graph& graph = function.graph;
  std::vector<Op> all = graph.ops;
  const size_t count = std::ranges::count_if(remove_unused(graph), [&](const Op& op) {
    return op.type != "const" || graph[op.outputs[0]].bytes() >= kLeastBytes;
  });
  if (count == 0) graph.ops = std::move(all);
  return count;
}

}  // namespace modelwhy::coreml
