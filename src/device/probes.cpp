#include "device/probes.h"

#include <fmt/format.h>

#include <algorithm>

#include "device/inputs.h"
#include "device/taps.h"
#include "device/turns.h"
#include "ir/text/text.h"

namespace modelwhy {
namespace {

constexpr int64_t kRows = 336;  // which fill tiles of 4, 6, 7 or 8

// Each layer reads %x{0} and gives %x{1}. One with a constant of its own cannot become a further
// call of an earlier one's delegate, which would pack the weight once.
Graph chain_of(std::string text, std::string_view layer, int layers) {
  for (int i = 0; i < layers; ++i) text += fmt::format(fmt::runtime(layer), i, i + 1);
  Graph graph = parse_graph(fmt::format("{}return %x{}\n", text, layers));
  graph.name = "forward";
  return graph;
}

double times(std::initializer_list<int64_t> factors) {
  return static_cast<double>(element_count(factors));
}

// Of 3x3 filters on 56x56 pixels.
Probe filter_probe(int64_t channels, bool is_depthwise) {
  constexpr int64_t kSide = 56;
  constexpr int kLayers = 4;
  const int64_t group = is_depthwise ? 1 : channels;
  const std::string layer = fmt::format(
      "const %b{{0}}: f32[{0}] = {{0}}\n"
      "%x{{1}} = {1}(%x{{0}}, %w, %b{{0}}, kernel_height=3, kernel_width=3, subsampling_height=1, "
      "subsampling_width=1, dilation_height=1, dilation_width=1, padding_top=1, padding_bottom=1, "
      "padding_left=1, padding_right=1, groups={2}, group_input_channels={3}, "
      "group_output_channels={3})\n",
      channels, is_depthwise ? "XNNDepthwiseConv2d" : "XNNConv2d", channels / group, group);
  return {chain_of(fmt::format("input %x0: f32[1,{0},{0},{1}]\nconst %w: f32[{2},3,3,{1}] = ...\n",
                               kSide, channels, group),
                   layer, kLayers),
          times({2, kSide, kSide, 9, group, channels, kLayers})};
}

}  // namespace

Probe matmul_probe(int64_t rows, int64_t side, int layers) {
  const std::string layer = fmt::format(
      "const %b{{0}}: f32[{}] = {{0}}\n%x{{1}} = XNNFullyConnected(%x{{0}}, %w, %b{{0}}, "
      "flags=0)\n",
      side);
  return {chain_of(fmt::format("input %x0: f32[{0},{1}]\nconst %w: f32[{1},{1}] = {2}\n", rows,
                               side, 1 / static_cast<double>(side)),
                   layer, layers),
          times({2, rows, side, side, layers}), times({side, side, layers, sizeof(float)})};
}

Probe arithmetic_probe() { return matmul_probe(kRows, 512, 4); }

Probe int8_probe() {
  return {
      chain_of(fmt::format("input %x0: i8[{},512] quantized(1, 0)\n"
                           "const %w: i8[512,512] quantized(0.001, 0) = ...\n",
                           kRows),
               "%x{1}: i8[336,512] quantized(1, 0) = XNNFullyConnected(%x{0}, %w, flags=0)\n", 4),
      times({2, kRows, 512, 512, 4})};
}

Probe memory_probe() { return matmul_probe(1, 1024, 32); }  // 134 MB, past a last-level cache

Probe cache_probe() { return matmul_probe(1, 512, 2); }

Probe narrow_probe(int64_t output_channels) {
  return {chain_of(fmt::format("input %x0: f32[{},512]\nconst %w: f32[{},512] = ...\n", kRows,
                               output_channels),
                   "%x{1} = XNNFullyConnected(%x{0}, %w, flags=0)\n", 1),
          times({2, kRows, 512, output_channels})};
}

Probe convolution_probe() { return filter_probe(64, false); }

Probe depthwise_probe() { return filter_probe(64, true); }

Probe passes_probe() {
  constexpr int64_t kElements = 1 << 19;  // 2 MB, which is more than one core's own cache holds
  constexpr int kLayers = 8;
  return {chain_of(fmt::format("input %x0: f32[{}]\n", kElements),
                   "const %b{0}: f32[1] = {1}\n%x{1} = XNNAdd(%x{0}, %b{0})\n", kLayers),
          0, times({2, kElements, sizeof(float), kLayers})};
}

Probe small_nodes_probe() { return matmul_probe(64, 64, 32); }

Probe kernels_probe() {
  return {chain_of("input %x0: f32[256,256]\n",
                   "%a{0}: f32[256,256] = aten::permute_copy.out(%x{0}, [1,0])\n"
                   "%b{0}: f32[256,256] = aten::_softmax.out(%a{0}, 1, false)\n"
                   "%x{1}: f32[256,256] = aten::add.out(%b{0}, %x{0}, 1)\n",
                   2)};
}

ProbeRun run_probe(Runner& runner, const Probe& probe) {
  constexpr double kProbeMs = 120;
  TempDir scratch;
  const MethodFile program = write_alone({}, probe.graph, scratch.new_path(".pte"));
  const TimedMethod timed_method(runner, program, made_up_inputs(probe.graph));
  const Runner::Session& session = timed_method.session;
  const double first_ms = timed_method.first_call_ms;
  const std::vector<double> calls =
      runner.call(session, calls_within(kProbeMs, first_ms, first_ms > kProbeMs ? 1 : 5, 2000));
  ProbeRun run{std::ranges::min(calls) / 1000, session.threads, runner.outputs(session)};
  runner.unload(session);
  return run;
}

}  // namespace modelwhy
