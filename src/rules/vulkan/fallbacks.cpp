// undelegated-op and split-graph, as they are in a method that was lowered to Vulkan.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cost/vulkan_time.h"
#include "formats/executorch/refusal.h"
#include "rules/vulkan/rule.h"

namespace modelwhy::vulkan_rules {
namespace {

// Reading a number out of a tensor takes no time, but needs the tensor on the CPU.
bool works_on_cpu(const Op& op) {
  return (op.is_kernel() || op.is_xnnpack()) &&
         (op.kind < Kind::View || op.type == "_local_scalar_dense");
}

// By op: whether it lies on a path from one Vulkan call to another, and so forces two calls.
std::vector<bool> between_calls(const Context& context) {
  const std::vector<Op>& ops = context.graph.ops;
  std::vector<bool> follows(ops.size());
  std::vector<bool> between(ops.size());
  for (size_t id = 0; id < ops.size(); ++id) {
    follows[id] =
        vulkan::is_in_call(ops[id]) || std::ranges::any_of(ops[id].inputs, [&](ValueId input) {
          const OpId source = context.flow.producer(input);
          return source != kNoOp && follows[source];
        });
  }
  for (size_t id = ops.size(); id-- > 0;) {
    if (!vulkan::is_in_call(ops[id]) && !between[id]) continue;
    for (const ValueId input : ops[id].inputs) {
      const OpId source = context.flow.producer(input);
      if (source != kNoOp && follows[source]) between[source] = true;
    }
  }
  return between;
}

// A method's own inputs and outputs would be copied even if it were one call.
bool is_copy_at_cut(const Context& context, const std::vector<bool>& between, const Op& op) {
  if (!vulkan::is_transfer(op)) return false;
  if (op.type == vulkan::kCopyToCpu) return between[&op - context.graph.ops.data()];
  const OpId source = context.flow.producer(op.inputs[0]);
  return source != kNoOp && between[source];
}

}  // namespace

std::optional<Finding> find_costly_fallbacks(const Context& context) {
  constexpr double kLeastShare = 0.01;  // of a call, for one type and reason
  const std::vector<bool> between = between_calls(context);
  // A custom op is there by choice. An op that is cheaper than the cut it makes counts as a cut.
  std::vector<Fallback> fallbacks = fallbacks_among(context, context.select([&](const Op& op) {
    const auto id = &op - context.graph.ops.data();
    return op.is_kernel() && op.pure && op.kind < Kind::View &&
           (!between[id] || context.times.op_ms[id] > kVulkanWaitMs);
  }));
  std::erase_if(fallbacks, [&](const Fallback& one) {
    return context.time_of(one.ops) < kLeastShare * context.times.total_ms();
  });
  if (fallbacks.empty()) return {};
  Finding finding{.id = "undelegated-op", .severity = Severity::High};
  bool suits_xnnpack = true;
  for (const Fallback& one : fallbacks) {
    finding.ops.insert(finding.ops.end(), one.ops.begin(), one.ops.end());
    const Op& op = context.graph.ops[one.ops[0]];
    suits_xnnpack = suits_xnnpack && executorch::refusal(context.graph, context.flow, op).empty();
  }
  finding.subject =
      fmt::format("{} that Vulkan left on the CPU ({}{})", count_of(finding.ops.size(), "op"),
                  fallbacks.size() > 1 ? "mostly " : "", fallbacks[0].type);
  finding.message = "These run on the CPU, on CPU kernels. " + reasons_of(fallbacks);
  finding.advice = remedies_of(
      fallbacks, "Where an op has no other form, compute it in the app, or leave it out.");
  if (suits_xnnpack)
    finding.advice +=
        " Or let XNNPACK run them: `partitioner=[VulkanPartitioner(), XnnpackPartitioner()]`.";
  return finding;
}

std::optional<Finding> find_cuts(const Context& context) {
  // The predicted cost of a cut is a guess, so an alarm needs several cuts or large copies too. It
  // is a low guess: in pytorch/executorch issue 22665, 72 cuts made a call of 141 ms 3.45 times as
  // long.
  constexpr size_t kMediumCuts = 3;
  constexpr size_t kHighCuts = 5;
  const Graph& graph = context.graph;
  const std::vector<bool> between = between_calls(context);
  const auto cuts_graph = [&](const Op& op) {
    return works_on_cpu(op) && between[&op - graph.ops.data()];
  };
  std::vector<OpId> causes;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    if (graph.ops[id].instruction >= 0 && cuts_graph(graph.ops[id])) causes.push_back(id);
  }
  if (causes.empty()) return {};  // one call, or calls in branches
  const size_t cuts = context.calls.size() - 1;
  const std::vector<OpId> copies =
      context.select([&](const Op& op) { return is_copy_at_cut(context, between, op); });
  double bytes = 0;
  for (const OpId id : copies)
    bytes += static_cast<double>(vulkan::transferred_bytes(graph, graph.ops[id]));
  Finding finding{
      .id = "split-graph",
      .severity = context.times.basis == Basis::Measured || cuts >= kHighCuts ? Severity::High
                  : cuts >= kMediumCuts || bytes >= kLeastCopiedBytes         ? Severity::Medium
                                                                              : Severity::Low,
      .subject = fmt::format("the cuts between {} calls of Vulkan", cuts + 1),
      .ops = context.select([&](const Op& op) { return op.is_kernel() && cuts_graph(op); })};
  finding.ops.insert(finding.ops.end(), copies.begin(), copies.end());

  // One call's worth of waiting is not the cuts' fault.
  double waiting_ms = 0;
  const std::vector<double>& overheads = context.times.delegate_overhead_ms;
  for (const vulkan::Call& call : context.calls) {
    const auto instruction = static_cast<size_t>(graph.ops[call.begin].instruction);
    if (instruction < overheads.size()) waiting_ms += overheads[instruction];
  }
  finding.time_ms = context.time_of(finding.ops) +
                    waiting_ms * static_cast<double>(cuts) / static_cast<double>(cuts + 1);
  const std::vector<Fallback> fallbacks = fallbacks_among(context, causes);
  finding.message = fmt::format(
      "Ops on the CPU cut the graph into {} calls of Vulkan. At each cut the CPU waits for the "
      "GPU, "
      "and in all {} move {} between the two. {}",
      cuts + 1, count_of(copies.size(), "copy", "copies"), format_bytes(bytes),
      reasons_of(fallbacks));
  finding.advice = remedies_of(fallbacks,
                               "Where an op has no other form, move it to the start or the end of "
                               "the model, or into the app.");
  return finding;
}

}  // namespace modelwhy::vulkan_rules
