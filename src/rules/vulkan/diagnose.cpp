#include "rules/vulkan/diagnose.h"

#include <algorithm>

#include "backends/vulkan/reader.h"
#include "cost/vulkan_time.h"
#include "rules/executorch/diagnose.h"
#include "rules/vulkan/rule.h"

namespace modelwhy::vulkan_rules {
namespace {

std::vector<Finding> with_closed_calls(Model model, const Graph& graph, OpTimes times,
                                       const Workload& workload) {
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
  std::vector<Finding> findings = executorch_rules::diagnose(model, closed, times, workload);
  for (Finding& finding : findings) {
    for (OpId& id : finding.ops) id = static_cast<OpId>(origins[id]);
  }
  return findings;
}

// Its share of a call if all else that is predicted of the GPU takes longer.
double least_share(const Finding& finding, const Graph& graph, const OpTimes& times) {
  const double ms = finding.time_ms.value_or(0);
  if (times.basis == Basis::Measured) return ms / times.total_ms();
  double guessed_ms = times.total_ms() - ms;
  std::vector<bool> is_own(graph.ops.size());
  for (const OpId id : finding.ops) is_own[id] = true;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    if (!is_own[id] && !vulkan::is_in_call(graph.ops[id])) guessed_ms -= times.op_ms[id];
  }
  return ms / (times.total_ms() + (kVulkanDoubt - 1) * std::max(guessed_ms, 0.0));
}

}  // namespace

std::vector<RuleDoc> docs() { return {kGpuCopies, kGpuLayoutChanges}; }

std::vector<Finding> diagnose(const Model& model, const Graph& graph, const OpTimes& times,
                              const Workload& workload) {
  constexpr double kLeastShare = 0.01;
  if (!vulkan::has_open_calls(model))
    return executorch_rules::diagnose(model, graph, times, workload);
  std::vector<Finding> findings = with_closed_calls(model, graph, times, workload);
  std::vector<vulkan::Call> calls = vulkan::calls_in(graph);
  if (calls.empty()) return findings;
  const Dataflow flow(graph);
  Context context{model,
                  workload,
                  graph,
                  flow,
                  times,
                  {graph, flow},
                  std::move(calls),
                  std::vector<bool>(graph.ops.size())};
  const auto claim = [&](const Finding& finding) {
    for (const OpId id : finding.ops) context.claimed[id] = true;
  };

  const bool calls_xnnpack = std::ranges::any_of(graph.ops, &Op::is_xnnpack);
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.share &&
           (!calls_xnnpack || finding.id == "split-graph" || finding.id == "unchanged-input");
  });
  std::ranges::for_each(findings, claim);
  for (const auto find : {find_steady_input, find_costly_fallbacks, find_cuts, find_large_copies,
                          find_layout_changes}) {
    if (calls_xnnpack && find == find_costly_fallbacks)
      continue;  // XNNPACK had the last word on them
    std::optional<Finding> found = find(context);
    if (!found || times.total_ms() <= 0) continue;
    if (found->severity == Severity::Note) {
      findings.push_back(std::move(*found));
      continue;
    }
    found->time_ms = found->time_ms.value_or(context.time_of(found->ops));
    found->share = *found->time_ms / times.total_ms();
    if (found->share < kLeastShare) continue;
    claim(*found);
    // The ops on the CPU are the cause, and come before the copies.
    std::ranges::stable_sort(found->ops, std::greater(), [&](OpId id) {
      return std::pair(graph.ops[id].is_kernel(), times.op_ms[id]);
    });
    findings.push_back(std::move(*found));
  }
  for (Finding& finding : findings) {
    if (!finding.share) continue;
    const double share = least_share(finding, graph, times);
    finding.severity = std::max(finding.severity, share >= kHighShare     ? Severity::High
                                                  : share >= kMediumShare ? Severity::Medium
                                                                          : Severity::Low);
  }
  return findings;
}

}  // namespace modelwhy::vulkan_rules
