#include "rules/vulkan/diagnose.h"

#include <algorithm>

#include "backends/vulkan/reader.h"
#include "cost/vulkan_time.h"
#include "rules/vulkan/rule.h"

namespace modelwhy::vulkan_rules {
namespace {

std::vector<Finding> with_closed_calls(Model model, const Graph& graph, OpTimes times,
                                       const OtherRules& others) {
  for (Graph& method : model.methods) method = vulkan::with_calls_closed(method).first;
  const auto [closed, origins] = vulkan::with_calls_closed(graph);
  for (std::vector<double>* by_op : {&times.op_ms, &times.op_low_ms}) {
    if (by_op->empty()) continue;
    std::vector<double> sums;
    for (size_t id = 0; id < graph.ops.size(); ++id) {
      if (sums.size() < origins.size() && origins[sums.size()] == id) sums.push_back(0);
      sums.back() += by_op->at(id);
    }
    *by_op = std::move(sums);
  }
  std::vector<Finding> findings = others(model, closed, times);
  for (Finding& finding : findings) {
    for (OpId& id : finding.ops) id = static_cast<OpId>(origins[id]);
  }
  return findings;
}

// The time of a call if the GPU is slower than predicted, in which other costs weigh the least.
double longest_call_ms(const Graph& graph, const OpTimes& times) {
  double on_gpu = 0;
  for (size_t id = 0; id < graph.ops.size(); ++id)
    on_gpu += vulkan::is_node(graph.ops[id]) ? times.op_ms[id] : 0;
  return times.total_ms() + (times.basis == Basis::Measured ? 0 : (kVulkanDoubt - 1) * on_gpu);
}

}  // namespace

std::vector<RuleDoc> docs() { return {kGpuCopies, kGpuLayoutChanges}; }

std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const OtherRules& others) {
  constexpr double kLeastShare = 0.01;
  if (!vulkan::has_open_calls(model)) return others(model, graph, times);
  std::vector<Finding> findings = with_closed_calls(model, graph, times, others);
  std::vector<vulkan::Call> calls = vulkan::calls_in(graph);
  if (calls.empty()) return findings;
  const Dataflow flow(graph);
  Evidence evidence{
      graph, flow, times, {graph, flow}, std::move(calls), std::vector<bool>(graph.ops.size())};
  const auto claim = [&](const Finding& finding) {
    for (const OpId id : finding.ops) evidence.claimed[id] = true;
  };

  const bool calls_xnnpack = std::ranges::any_of(graph.ops, &Op::is_xnnpack);
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.share && (!calls_xnnpack || finding.id == "split-graph");
  });
  std::ranges::for_each(findings, claim);
  for (const auto find :
       {find_costly_fallbacks, find_cuts, find_large_copies, find_layout_changes}) {
    if (calls_xnnpack && find == find_costly_fallbacks)
      continue;  // XNNPACK had the last word on them
    std::optional<Finding> found = find(evidence);
    if (!found || times.total_ms() <= 0) continue;
    found->time_ms = found->time_ms.value_or(evidence.time_of(found->ops));
    found->share = *found->time_ms / times.total_ms();
    if (found->share < kLeastShare) continue;
    claim(*found);
    // The ops on the CPU are the cause, and come before the copies.
    std::ranges::stable_sort(found->ops, std::greater(), [&](OpId id) {
      return std::pair(graph.ops[id].is_kernel(), times.op_ms[id]);
    });
    findings.push_back(std::move(*found));
  }
  const double longest_ms = longest_call_ms(graph, times);
  for (Finding& finding : findings) {
    if (!finding.share) continue;
    const double share = finding.time_ms.value_or(0) / longest_ms;
    finding.severity = std::max(finding.severity, share >= kHighShare     ? Severity::High
                                                  : share >= kMediumShare ? Severity::Medium
                                                                          : Severity::Low);
  }
  return findings;
}

}  // namespace modelwhy::vulkan_rules
