#pragma once

#include "device/runner.h"

// Small models, each of which one rate of a machine bounds.
namespace modelwhy {

struct Probe {
  Graph graph;
  double flops = 0;
  double bytes = 0;  // of its weights as XNNPACK packs them, or else of what it moves
};

// `layers` products of `rows` rows with one weight. XNNPACK packs a copy of it for each.
Probe matmul_probe(int64_t rows, int64_t side, int layers);
Probe arithmetic_probe();
Probe int8_probe();
Probe memory_probe();
Probe cache_probe();
Probe narrow_probe(int64_t output_channels);
Probe convolution_probe();
Probe depthwise_probe();
Probe passes_probe();
// Just large enough for XNNPACK to use its threads.
Probe small_nodes_probe();
// ExecuTorch's own kernels.
Probe kernels_probe();

struct ProbeRun {
  double seconds = 0;  // of the best call: a limit is what a machine does when nothing disturbs it
  int threads = 0;
  Values outputs;
};
ProbeRun run_probe(Runner& runner, const Probe& probe);

}  // namespace modelwhy
