#include "device/peak_rates.h"

#include <algorithm>
#include <cmath>

#include "base/progress.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "device/probes.h"
#include "profile/device_report.h"

namespace modelwhy {
namespace {

constexpr double kGiga = 1e9;

class RateMeter {
 public:
  explicit RateMeter(const RunOptions& options)
      : progress_("Measuring the processor's limits"),
        runner_({.device = options.device, .threads = options.threads}) {}

  double seconds(const Probe& probe) {
    const ProbeRun run = run_probe(runner_, probe);
    threads = run.threads;
    return run.seconds;
  }
  double flops(const Probe& probe) { return probe.flops / seconds(probe); }
  double bytes(const Probe& probe) { return probe.bytes / seconds(probe); }

  int threads = 0;

 private:
  Progress progress_;
  Runner runner_;
};

// Fewer channels than a kernel computes at once take as long as that many.
double channel_tile(RateMeter& meter) {
  constexpr double kStepUp = 1.4;
  constexpr int64_t kWidest = 32;
  const double least = meter.seconds(narrow_probe(4));
  int64_t tile = 4;
  while (tile < kWidest && meter.seconds(narrow_probe(2 * tile)) < kStepUp * least) tile *= 2;
  return static_cast<double>(tile);
}

// The most weights that are read at a rate nearer to the cache's than to memory's.
double cache_mb(RateMeter& meter, double memory_rate) {
  const Probe smallest = cache_probe();
  const double cache_rate = meter.bytes(smallest);
  constexpr int kMostLayers = 64;
  double bytes = smallest.bytes;
  for (int layers = 4; layers <= kMostLayers; layers *= 2) {
    const Probe probe = matmul_probe(1, 512, layers);
    if (meter.bytes(probe) < std::sqrt(cache_rate * memory_rate)) break;
    bytes = probe.bytes;
  }
  return bytes / 1e6;
}

}  // namespace

PeakRates measure_peak_rates(const RunOptions& options, bool with_int8) {
  RateMeter meter(options);
  return {meter.flops(arithmetic_probe()), with_int8 ? meter.flops(int8_probe()) : 0,
          meter.bytes(memory_probe()), meter.bytes(cache_probe())};
}

Target measure_target(const RunOptions& options) {
  RateMeter meter(options);
  Target target{.name = options.device ? options.machine() : "this machine",
                .matmul_gflops = meter.flops(arithmetic_probe()) / kGiga,
                .convolution_gflops = meter.flops(convolution_probe()) / kGiga,
                .depthwise_gflops = meter.flops(depthwise_probe()) / kGiga,
                .channel_tile = channel_tile(meter),
                .cache_gb_per_s = meter.bytes(passes_probe()) / kGiga,
                .memory_gb_per_s = meter.bytes(memory_probe()) / kGiga};
  target.int8_speedup = meter.flops(int8_probe()) / kGiga / target.matmul_gflops;
  target.cache_mb = cache_mb(meter, target.memory_gb_per_s * kGiga);
  const Probe nodes = small_nodes_probe();
  const double nodes_s = meter.seconds(nodes);
  constexpr double kLeastShare = 0.25;  // of a small node's time, that goes to starting it
  target.node_us =
      1e6 * std::max(nodes_s - nodes.flops / kGiga / target.matmul_gflops, kLeastShare * nodes_s) /
      static_cast<double>(nodes.graph.ops.size());
  const Probe kernels = kernels_probe();
  target.kernel_slowdown =
      1000 * meter.seconds(kernels) / predicted_times(kernels.graph).total_ms();
  target.source = fmt::format("Measured {} with {}.", on_machine(options.machine()),
                              count_of(meter.threads, "thread"));
  if (options.has_doubtful_times()) target.source += " The device did not keep its speed.";
  return target;
}

}  // namespace modelwhy
