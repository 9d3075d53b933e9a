#include "device/peak_rates.h"

#include <algorithm>

#include "base/progress.h"
#include "device/turns.h"
#include "formats/executorch/writer.h"
#include "ir/ops/nodes.h"

namespace modelwhy {
namespace {

// A chain of `layers` products with one square weight. XNNPACK packs a copy for each.
struct Probe {
  DType dtype;
  int64_t rows;
  int64_t side;
  int layers;

  double weights() const { return static_cast<double>(side * side * layers); }
  double flops() const { return 2 * static_cast<double>(rows) * weights(); }
};

constexpr Probe kArithmetic{DType::F32, 336, 512, 4};  // 336 rows fill tiles of 4, 6, 7 or 8
constexpr Probe kIntegers{DType::I8, 336, 512, 4};
constexpr Probe kMemory{DType::F32, 1, 1024, 32};  // 134 MB, past a last-level cache
constexpr Probe kCache{DType::F32, 1, 512, 2};

Graph graph_of(const Probe& probe) {
  Graph graph{.name = "forward"};
  const auto add = [&](const Ints& shape, Storage storage) {
    Value value{.dtype = probe.dtype, .shape = shape, .storage = storage};
    if (probe.dtype == DType::I8) value.quantization = Quantization{.scale = 1};
    if (storage != Storage::Computed) value.data = Bytes::of(std::vector<uint8_t>(value.bytes()));
    return graph.add(value);
  };
  const ValueId weight = add({probe.side, probe.side}, Storage::Constant);
  graph.outputs = graph.inputs = {add({probe.rows, probe.side}, Storage::Input)};
  for (int layer = 0; layer < probe.layers; ++layer) {
    std::vector inputs = {graph.outputs[0], weight};
    // Equal layers would become calls of one delegate, which packs the weight once.
    if (probe.dtype == DType::F32) {
      inputs.push_back(add({probe.side}, Storage::Constant));
      graph[inputs[2]].data = Bytes::of(std::vector<float>(probe.side, static_cast<float>(layer)));
    }
    Op& op = graph.ops.emplace_back(executorch::xnn_op(Xnn::FullyConnected, inputs));
    graph.outputs = op.outputs = {add({probe.rows, probe.side}, Storage::Computed)};
  }
  return graph;
}

// A limit is what the machine does when nothing disturbs it, so the best call counts.
double best_seconds(Runner& runner, const Probe& probe) {
  constexpr double kProbeMs = 120;
  TempDir scratch;
  const MethodFile program{scratch.new_path(".pte"), {}, "forward"};
  const Graph graph = graph_of(probe);
  executorch::write_pte({.methods = {graph}}, program.path);
  const TimedMethod timed_method(runner, program, {graph[graph.inputs[0]]});
  const std::vector<double> calls = runner.call(
      timed_method.session, calls_within(kProbeMs, timed_method.first_call_ms, 5, 2000));
  runner.unload(timed_method.session);
  return std::ranges::min(calls) / 1000;
}

}  // namespace

PeakRates measure_peak_rates(const RunOptions& options, bool with_int8) {
  const Progress progress("Measuring this machine's limits");
  Runner runner({.threads = options.threads});
  const auto flops = [&](const Probe& probe) {
    return probe.flops() / best_seconds(runner, probe);
  };
  const auto bytes = [&](const Probe& probe) {
    return probe.weights() * sizeof(float) / best_seconds(runner, probe);
  };
  return {flops(kArithmetic), with_int8 ? flops(kIntegers) : 0, bytes(kMemory), bytes(kCache)};
}

}  // namespace modelwhy
