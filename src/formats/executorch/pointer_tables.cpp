#include "formats/executorch/pointer_tables.h"

#include <algorithm>

#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

constexpr int64_t kTransientTableFlag = 0x20;  // XNN_FLAG_TRANSIENT_INDIRECTION_BUFFER

bool has_transient_table(const Op& op) { return (flags_of(op) & kTransientTableFlag) != 0; }

// A depthwise convolution shares its pointers along a row.
int64_t table_bytes(const Graph& graph, const Op& op) {
  constexpr int64_t kPointerBytes = 8;
  if (!op.is_xnnpack() || op.kind != Kind::Convolution) return 0;
  const Ints& filter = graph[op.inputs.at(1)].shape;
  const Ints& result = graph[op.outputs.at(0)].shape;
  if (filter.size() != 4 || result.size() != 4 || filter[1] * filter[2] == 1) return 0;
  const int64_t columns = op.type == "DepthwiseConv2d" ? 1 : filter[2];
  return element_count({result[1], result[2], filter[1], columns, kPointerBytes});
}

}  // namespace

int64_t pointer_table_bytes(const Graph& graph) {
  int64_t kept = 0;
  int64_t transient = 0;
  for (const Op& op : graph.ops) {
    const int64_t bytes = table_bytes(graph, op);
    if (bytes > 0 && has_transient_table(op)) {
      transient = std::max(transient, bytes);
    } else {
      kept += bytes;
    }
  }
  return kept + transient;
}

size_t make_tables_transient(Graph& graph, int64_t bytes_to_save) {
  std::vector<Op*> layers;
  for (Op& op : graph.ops) {
    if (table_bytes(graph, op) > 0 && op.type != "ConvTranspose2d" && !has_transient_table(op))
      layers.push_back(&op);
  }
  if (layers.size() < 2) return 0;  // the workspace must hold the largest
  std::ranges::stable_sort(layers, std::greater(), [&](Op* op) { return table_bytes(graph, *op); });
  size_t count = 0;
  for (int64_t saved = -table_bytes(graph, *layers[0]);
       saved < bytes_to_save && count < layers.size(); ++count) {
    saved += table_bytes(graph, *layers[count]);
    layers[count]->set(Attr::of_int("flags", flags_of(*layers[count]) | kTransientTableFlag));
  }
  return count;
}

}  // namespace modelwhy::executorch
