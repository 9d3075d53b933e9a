#include <algorithm>
#include <utility>

#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

// Waiting for a core makes any build look slow, so threads come first.
const Rule* const kRules[] = {&kTooManyThreads, &kBusyDevice, &kSlowRuntime, &kSlowLoad,
                              &kTimeOutsideModel};

}  // namespace

std::vector<RuleDoc> docs() {
  std::vector<RuleDoc> result;
  for (const Rule* rule : kRules) result.push_back(rule->doc);
  return result;
}

bool is_of_run(const Finding& finding) {
  return std::ranges::any_of(kRules, [&](const Rule* rule) { return rule->doc.id == finding.id; });
}

std::vector<Finding> diagnose(const Context& context, OpTimes& times) {
  const double total_ms = times.total_ms();
  std::vector<Finding> findings;
  for (const Rule* rule : kRules) {
    const std::vector<double> before = times.op_ms;
    const double stalls_before_ms = times.stall_ms;
    std::optional<Finding> found = rule->find(context, times);
    if (!found) continue;
    found->id = rule->doc.id;
    if (found->advice.empty()) found->advice = rule->doc.remedy;
    double excess_ms = 0;
    for (OpId id = 0; id < std::ssize(before); ++id) {
      if (times.op_ms[id] >= before[id]) continue;
      excess_ms += before[id] - times.op_ms[id];
      found->ops.push_back(id);
    }
    times.rest_ms += excess_ms;
    excess_ms += stalls_before_ms - times.stall_ms;
    if (excess_ms > 0) {
      std::ranges::stable_sort(found->ops, std::greater(), [&](OpId id) { return before[id]; });
      found->time_ms = excess_ms;
      found->share = excess_ms / total_ms;
      found->severity = severity_of_share(*found->share);
    }
    findings.push_back(std::move(*found));
  }
  if (std::ranges::count(findings, kBusyDevice.doc.id, &Finding::id) > 0)
    times.rest_ms -= std::exchange(times.stall_ms, 0);
  return findings;
}

}  // namespace modelwhy::runtime_rules
