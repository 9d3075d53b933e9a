#include "cost/roofline.h"

#include <algorithm>
#include <map>

#include "analysis/work.h"

namespace modelwhy {
namespace {

// Above this, weights do not stay in any last-level cache from one call to the next.
constexpr double kCacheBytes = 64e6;

bool is_integer_matmul(const Graph& graph, const Op& op) {
  return is_matmul_or_conv(op.kind) && !op.inputs.empty() &&
         bits_of(graph[op.inputs[0]].dtype) == 8;
}

// By op: the bytes of weights that it is the first to read. A slice or a lookup reads only a part.
std::vector<double> weight_bytes_of(const Graph& graph) {
  std::vector<double> bytes;
  std::map<const uint8_t*, int64_t> unread;
  for (const Op& op : graph.ops) {
    double& own = bytes.emplace_back();
    if (op.kind >= Kind::View || op.outputs.empty()) continue;
    const bool reads_part = op.kind == Kind::Gather || op.kind == Kind::Slice;
    for (const ValueId input : op.inputs) {
      const Value& value = graph[input];
      if (!value.is_constant() && value.storage != Storage::External) continue;
      int64_t& left = unread.try_emplace(value.data.data(), value.bytes()).first->second;
      const int64_t read = reads_part ? std::min(left, graph[op.outputs[0]].bytes()) : left;
      left -= read;
      own += static_cast<double>(read);
    }
  }
  return bytes;
}

}  // namespace

Roofline roofline_of(const Graph& graph, const OpTimes& times, const PeakRates& limits) {
  const std::vector<double> weights = weight_bytes_of(graph);
  const bool branches = std::ranges::count(graph.ops, Kind::Jump, &Op::kind) > 0;
  Roofline result;
  for (const double bytes : weights) result.weight_bytes += bytes;
  const double weight_rate =
      result.weight_bytes > kCacheBytes ? limits.memory_bytes : limits.cache_bytes;
  double reading_ms = 0;
  for (size_t i = 0; i < graph.ops.size(); ++i) {
    const Op& op = graph.ops[i];
    double& least_ms = result.op_least_ms.emplace_back();
    if (branches && times.op_ms[i] == 0) continue;
    const Work work = work_of(graph, op);
    const bool is_integer = is_integer_matmul(graph, op) && limits.int8_ops > 0;
    const double arithmetic_ms = 1000 * work.flops / (is_integer ? limits.int8_ops : limits.flops);
    const double weight_ms = 1000 * weights[i] / weight_rate;
    least_ms = std::max({arithmetic_ms, weight_ms, 1000 * work.bytes / limits.cache_bytes});
    const double needed_ms = std::max(is_matmul_or_conv(op.kind) ? arithmetic_ms : 0, weight_ms);
    result.least_ms += needed_ms;
    result.flops += is_matmul_or_conv(op.kind) ? work.flops : 0;
    reading_ms += needed_ms == weight_ms ? weight_ms : 0;
  }
  result.is_memory_bound = reading_ms > result.least_ms / 2;
  return result;
}

bool has_integer_matmuls(const Graph& graph) {
  return std::ranges::any_of(graph.ops, [&](const Op& op) { return is_integer_matmul(graph, op); });
}

}  // namespace modelwhy
