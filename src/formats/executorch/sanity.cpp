#include "formats/executorch/sanity.h"

#include <algorithm>

#include "base/error.h"

namespace modelwhy::executorch {
namespace {

// Of a filter, stride, padding or dilation: 17 minutes of 16 kHz audio. The product of two, or of
// one and a size, then fits in 64 bits. docs/guarantees.md states it.
constexpr int64_t kWidestWindow = 1 << 24;

void require_sane_window(const Op& op, const std::vector<Attr>& arguments) {
  for (const Attr& argument : arguments) {
    if (argument.integer > kWidestWindow || argument.integer < -kWidestWindow)
      fail("{} has a size or step of {}; the limit is {}", op.name, argument.integer,
           kWidestWindow);
    require_sane_window(op, argument.items);
  }
}

void require_sane_filter(const Graph& graph, const Op& op) {
  const ValueId filter = op.input("weight");
  if (filter != kNoValue && graph[filter].rank() < 3)
    fail("damaged: {} has the filter {}", op.name, graph[filter].describe());
}

// So that no sum of sizes overflows.
void require_sane_sizes(const Graph& graph) {
  constexpr int64_t kMostBytes = int64_t{1} << 54;
  int64_t total = 0;
  const auto add = [&](int64_t bytes) {
    if (bytes < 0 || bytes > kMostBytes - total)
      fail("damaged: its tensors and arenas have impossible sizes");
    total += bytes;
  };
  std::ranges::for_each(graph.arena_bytes, add);
  for (const Value& value : graph.values) add(value.bytes());
}

}  // namespace

void require_sane(const Graph& graph) {
  require_sane_sizes(graph);
  for (const Op& op : graph.ops) {
    if (op.kind == Kind::Convolution || op.kind == Kind::Pool) require_sane_window(op, op.attrs);
    if (op.type == "convolution") require_sane_filter(graph, op);
  }
}

}  // namespace modelwhy::executorch
