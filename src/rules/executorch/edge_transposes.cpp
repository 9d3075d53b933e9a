#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

bool is_at_edge(const Context& context, const Op& op) {
  if (!op.is_xnnpack() || op.kind != Kind::Transpose) return false;
  if (op.ints("perm") == Ints{0, 2, 3, 1})
    return context.graph[op.inputs[0]].storage == Storage::Input;
  return op.ints("perm") == Ints{0, 3, 1, 2} && context.flow.is_returned(op.outputs[0]);
}

std::optional<Finding> find_edge_transposes(const Context& context) {
  Finding finding{.subject = "changes of layout at the method's edges",
                  .ops = context.select([&](const Op& op) { return is_at_edge(context, op); })};
  // Nearly every image model has these, so a small share is not worth a line.
  if (context.time_of(finding.ops) < kMediumShare * context.times.total_ms() ||
      std::ranges::count(context.graph.ops, Kind::Convolution, &Op::kind) == 0)
    return {};
  finding.message = fmt::format(
      "XNNPACK convolves with the channels last, so each call transposes {}. An export with "
      "channels-last inputs needs none of that.",
      count_of(finding.ops.size(), "input or output", "inputs and outputs"));
  return finding;
}

}  // namespace

const Rule kEdgeTransposes = {
    {"edge-transposes", "ExecuTorch", "Images are transposed on their way in and out.",
     "A contiguous PyTorch image has its channels first, and XNNPACK wants them last. In a shallow "
     "network on large images the transposes rival the convolutions. The finding is never above "
     "`low`, since the remedy changes what the app must pass.",
     "Export with inputs in `torch.channels_last`, and pass them so. Most cameras and decoders "
     "give that order already.",
     ""},
    find_edge_transposes,
    Severity::Low};

}  // namespace modelwhy::executorch_rules
