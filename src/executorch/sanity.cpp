#include "executorch/sanity.h"

#include "base/error.h"

namespace modelwhy::executorch {
namespace {

// Of a filter, stride, padding or dilation: 17 minutes of 16 kHz audio. The product of two, or of
// one and a size, then fits in 64 bits. docs/trust.md states it.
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

}  // namespace

void require_sane_ops(const Graph& graph) {
  for (const Op& op : graph.ops) {
    if (op.kind == Kind::Convolution || op.kind == Kind::Pool) require_sane_window(op, op.attrs);
    if (op.type == "convolution") require_sane_filter(graph, op);
  }
}

}  // namespace modelwhy::executorch
