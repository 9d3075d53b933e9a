#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cost/executorch_time.h"
#include "formats/executorch/partition.h"
#include "rules/executorch/forms.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr Remedy kKeepOnDevice{
    "Replace the ops between the calls with ones that this backend takes, or take them off its "
    "partitioner's blocklist."};
constexpr Remedy kJoinCalls{
    "`modelwhy fix` joins calls that nothing separates. If the export has `per_op_mode=True`, "
    "leave that out."};

std::optional<Finding> find_split_graph(const Context& context) {
  const std::vector<Op>& ops = context.graph.ops;
  const auto calls = static_cast<size_t>(std::ranges::count_if(ops, starts_call));
  if (calls < 2) return {};
  const Op* first = &*std::ranges::find_if(ops, starts_call);
  const Op* last = &*std::find_if(ops.rbegin(), ops.rend(), starts_call);
  Finding finding{.subject = fmt::format("the cuts between {} delegate calls", calls),
                  .ops = context.select([&](const Op& op) {
                    return op.is_kernel() && op.pure && &op > first && &op < last;
                  })};

  // One call's worth is not the cuts' fault.
  const double overhead =
      overhead_of(context.graph, context.times).of_calls_ms * (1 - 1 / static_cast<double>(calls));
  finding.time_ms = context.time_of(finding.ops) + overhead;
  const std::string other = context.other_backend();
  finding.message =
      other.empty()
          ? fmt::format(
                "The graph is cut into {} delegate calls, which spend {} on entering and leaving.",
                calls, format_ms(overhead))
          : fmt::format(
                "The graph is cut into {} calls of {}. Each copies its tensors and waits for the "
                "device, which is not counted here.",
                calls, other);
  if (!finding.ops.empty())
    finding.message +=
        fmt::format(" Cheap kernels stand between them ({}).", context.census(finding.ops));
  const auto xnnpack_calls = static_cast<size_t>(std::ranges::count(ops, 0, &Op::node));
  if (context.graph.rewrite_obstacle.empty() && other.empty()) {
    const size_t needed = executorch::count_xnnpack_calls(context.graph);
    // Calls that are cut only to bound the weights in each.
    const bool has_kernels = std::any_of(first, last, [](const Op& op) { return op.is_kernel(); });
    if (!has_kernels && needed >= xnnpack_calls && xnnpack_calls == calls) return {};
    finding.fixable = needed <= xnnpack_calls / 2;
    if (finding.fixable)
      finding.message += fmt::format(" The same ops would fit in {}.", count_of(needed, "call"));
  }
  if (other.empty()) advise_forms(context, finding);
  if (!other.empty()) advise(finding, kKeepOnDevice);
  if (other.empty() && finding.ops.empty() && finding.fixable) advise(finding, kJoinCalls);
  return finding;
}

}  // namespace

const Rule kSplitGraph = {
    {"split-graph", "ExecuTorch", "Cheap ops, or nothing at all, separate delegate calls.",
     "Each op that a delegate refuses cuts the graph. A cut costs a call, shape propagation and "
     "often a change of layout on each "
     "side, however cheap the op is. The finding counts the kernels between calls that no other "
     "finding explains, and the time that "
     "calls spend on entering and leaving. In a file for Vulkan, the reasons and remedies are "
     "Vulkan's.",
     "Replace the ops between the calls with ones that the delegate takes. With the .pte, "
     "`explain` names a form for each costly one, and `ops` gives the reason for each.",
     "Delegates the ops between calls, and reorders the rest into as few calls as their "
     "dependencies allow."},
    find_split_graph};

}  // namespace modelwhy::executorch_rules
