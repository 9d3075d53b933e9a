#include "formats/executorch/pointer_tables.h"

#include <algorithm>

#include "base/divide.h"
#include "ir/ops/views.h"

namespace modelwhy::executorch {
namespace {

constexpr int64_t kTransientTableFlag = 0x20;  // XNN_FLAG_TRANSIENT_INDIRECTION_BUFFER
constexpr int64_t kPointerBytes = 8;
constexpr int64_t kResizeWords = 5;  // four pointers, and two weights

// Windows that overlap along a row share the pointers of their common columns.
int64_t shared_taps(const Window& rows, const Window& columns) {
  return rows.taps * (columns.dilation > 1 ? columns.taps : std::min(columns.stride, columns.taps));
}

int64_t words_for_a_pixel(const Op& op) {
  if (op.kind == Kind::Resize) return kResizeWords;
  if (const auto pool = as<PoolOp>(op)) return shared_taps(pool->window(1), pool->window(2));
  const auto convolution = as<ConvolutionOp>(op);
  if (!convolution) return 0;
  const Window rows = convolution->window(1);
  const Window columns = convolution->window(2);
  if (op.is(Xnn::DepthwiseConv2d)) return shared_taps(rows, columns);
  const int64_t taps = element_count({rows.taps, columns.taps});
  const int64_t strides = std::max<int64_t>(element_count({rows.stride, columns.stride}), 1);
  if (op.is(Xnn::ConvTranspose2d)) return divide_up(taps, strides);
  return taps == 1 && strides == 1 ? 0 : taps;
}

}  // namespace

int64_t table_bytes(const Graph& graph, const Op& op) {
  if (!op.is_xnnpack() || op.outputs.empty() || graph[op.result()].rank() != 4) return 0;
  const Ints& result = graph[op.result()].shape;
  return element_count({result[1], result[2], words_for_a_pixel(op), kPointerBytes});
}

int64_t pointer_table_bytes(const Graph& graph) {
  int64_t total = 0;
  for (const Op& op : graph.ops) total += table_bytes(graph, op);
  return total;
}

bool may_have_transient_table(const Op& op) {
  return op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d, Xnn::StaticResizeBilinear2D);
}

bool has_transient_table(const Op& op) {
  return may_have_transient_table(op) && (flags_of(op) & kTransientTableFlag) != 0;
}

void make_table_transient(Op& node) {
  node.set(Attr::of_int(std::string(kFlags), flags_of(node) | kTransientTableFlag));
}

}  // namespace modelwhy::executorch
