// The peaks are those that github.com/azhirnov/as-en measured on an Adreno 660 (Snapdragon 888), in
// AE/docs/papers/bench-gpu/Adreno_660.md. The rest is assumed.

#include "cost/vulkan_time.h"

#include <algorithm>

#include "analysis/work.h"
#include "backends/vulkan/nodes.h"

namespace modelwhy {
namespace {

constexpr double kGpuFlopsPerMs = 728e6;
constexpr double kGpuHalfFlopsPerMs = 1414e6;
constexpr double kGpuBytesPerMs = 35e6;
constexpr double kShareOfPeakFlops = 0.25;
constexpr double kShareOfPeakBytes = 0.5;
constexpr double kDispatchMs = 0.01;
// The CPU copies a tensor to or from a staging buffer, and a shader between that and its place.
constexpr double kPassesOfTransfer = 4;

}  // namespace

double vulkan_op_ms(const Graph& graph, const Op& op) {
  if (op.kind >= Kind::View) return 0;
  const Work work = work_of(graph, op);
  const double moving_ms = work.bytes / (kGpuBytesPerMs * kShareOfPeakBytes);
  if (vulkan::is_transfer(op)) return kDispatchMs + kPassesOfTransfer * moving_ms;
  const bool is_narrow = bits_of(graph[op.outputs.at(0)].dtype) <= 16;
  const double peak = is_narrow ? kGpuHalfFlopsPerMs : kGpuFlopsPerMs;
  return kDispatchMs + std::max(moving_ms, work.flops / (peak * kShareOfPeakFlops));
}

}  // namespace modelwhy
