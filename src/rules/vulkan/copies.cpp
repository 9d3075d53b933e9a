#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "rules/vulkan/rule.h"

namespace modelwhy::vulkan_rules {
namespace {

// What rests on predicted rates alone is no alarm, and is told only if it would be one if measured.
std::optional<Finding> if_notable(const Context& context, Finding finding, double bytes) {
  if (bytes < kLeastCopiedBytes ||
      context.time_of(finding.ops) < kMediumShare * context.times.total_ms())
    return {};
  const bool is_measured = context.times.basis == Basis::Measured;
  finding.severity = is_measured ? Severity::High : Severity::Low;
  if (!is_measured) finding.message += " What that costs depends on the GPU; an ETDump would tell.";
  return finding;
}

}  // namespace

std::optional<Finding> find_large_copies(const Context& context) {
  const Graph& graph = context.graph;
  Finding finding{.id = std::string(kGpuCopies.id),
                  .subject = "copies between the CPU and the GPU",
                  .advice = std::string(kGpuCopies.remedy),
                  .ops = context.select(vulkan::is_transfer)};
  if (finding.ops.empty()) return {};
  const auto bytes_of = [&](OpId id) {
    return static_cast<double>(vulkan::transferred_bytes(graph, graph.ops[id]));
  };
  double up = 0;
  double down = 0;
  double of_states = 0;
  for (const OpId id : finding.ops) {
    const Op& op = graph.ops[id];
    (op.type == vulkan::kCopyToGpu ? up : down) += bytes_of(id);
    if (graph[context.flow.root(op.inputs[0])].storage == Storage::State) of_states += bytes_of(id);
  }
  const Op& largest = graph.ops[*std::ranges::max_element(finding.ops, {}, bytes_of)];
  finding.message =
      fmt::format("Each run copies {} to the GPU and {} back. The largest tensor is {}.",
                  format_bytes(up), format_bytes(down), graph[largest.inputs[0]].describe());
  if (of_states > 0)
    finding.message +=
        fmt::format(" {} of it is mutable buffers, such as a KV cache, which the CPU holds.",
                    format_bytes(of_states));
  return if_notable(context, std::move(finding), up + down);
}

std::optional<Finding> find_layout_changes(const Context& context) {
  const Graph& graph = context.graph;
  Finding finding{.id = std::string(kGpuLayoutChanges.id),
                  .subject = "changes of layout on the GPU",
                  .advice = std::string(kGpuLayoutChanges.remedy),
                  .ops = context.select(vulkan::changes_layout)};
  double bytes = 0;
  std::map<std::string, double> by_reader;
  for (const OpId id : finding.ops) {
    const ValueId result = graph.ops[id].outputs[0];
    bytes += static_cast<double>(graph[result].bytes());
    for (const OpId reader : context.flow.consumers(result))
      by_reader[graph.ops[reader].type] += context.times.op_ms[id];
  }
  if (by_reader.empty()) return {};
  const auto most =
      std::ranges::max_element(by_reader, {}, [](const auto& one) { return one.second; });
  finding.message =
      fmt::format("Each run copies {} ({}) only to change the layout, most of all for {}.",
                  count_of(finding.ops.size(), "tensor"), format_bytes(bytes), most->first);
  return if_notable(context, std::move(finding), bytes);
}

const RuleDoc kGpuCopies = {
    "gpu-copies",
    "ExecuTorch",
    "Large tensors pass between the CPU and the GPU on every call.",
    "A Vulkan call copies each input to the GPU and each output back, whole, through a staging "
    "buffer. Copies at a cut count under `split-graph`. With predicted times this finding is low; "
    "an ETDump can raise it.",
    "Shrink outputs inside the model: take the `argmax`, or the rows that the app uses. Make an "
    "input that never changes a constant of the model.",
    ""};

const RuleDoc kGpuLayoutChanges = {
    "gpu-layout-changes",
    "ExecuTorch",
    "Tensors are copied on the GPU only to change their layout.",
    "Vulkan's convolutions and pools want textures with packed channels, its matmuls packed rows, "
    "and its conversions of dtype and tensors of more than 4 axes buffers. Where such ops meet, "
    "the exporter puts in a `clone`. "
    "With predicted times this finding is low; an ETDump can raise it.",
    "Between convolutions, use a 1x1 `Conv2d` in place of a `Linear` over the channels. Avoid "
    "tensors "
    "of 5 axes: in grouped-query attention, reshape the queries of a group into rows, and do not "
    "repeat the keys.",
    ""};

}  // namespace modelwhy::vulkan_rules
