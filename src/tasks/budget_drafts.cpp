#include "tasks/budget_drafts.h"

#include <algorithm>

#include "base/error.h"
#include "budget/write.h"
#include "rules/catalog.h"
#include "tasks/compare_methods.h"

namespace modelwhy {
namespace {

using budget::Acceptance;
using budget::Limit;

budget::Costs caps_for(const Finding& finding, Site site, Gauges& gauges) {
  using budget::Cost;
  budget::Costs costs = gauges.costs_of(finding.id, site);
  // A severity that comes from a share rises when another cause is cured, so a time is better.
  if (finding.share && (costs.contains(Cost::PredictedMs) || costs.contains(Cost::MeasuredMs))) {
    costs.erase(Cost::Ops);
    costs.erase(Cost::Severity);
  }
  return budget::caps_around(std::move(costs));
}

budget::Costs caps_for_both(const budget::Costs& a, const budget::Costs& b) {
  budget::Costs caps;
  for (const auto& [cost, cap] : a) {
    if (b.contains(cost)) caps[cost] = std::max(cap, b.at(cost));
  }
  return caps;
}

// One for each method in which the finding is at least that grave. A finding without ops may be
// of one method today and of the whole file tomorrow, so it gets one for all.
std::vector<Acceptance> acceptances_for(const Acceptance& wanted, Severity mildest, Gauges& gauges,
                                        bool names_methods) {
  std::vector<Acceptance> each;
  std::optional<budget::Costs> widest;
  for (const Site site : sites_of(gauges.whole())) {
    const std::vector<Finding>& findings = findings_at(gauges.whole(), site);
    const auto finding = std::ranges::find(findings, wanted.id, &Finding::id);
    if (finding == findings.end()) continue;
    const budget::Costs caps = caps_for(*finding, site, gauges);
    widest = caps_for_both(widest.value_or(caps), caps);
    names_methods = names_methods && (!finding->ops.empty() || finding->share);
    if (std::ranges::any_of(findings, [&](const Finding& one) {
          return one.id == wanted.id && one.severity <= mildest;
        }))
      each.push_back({wanted.id, wanted.reason, caps, method_at(gauges.whole(), site)});
  }
  if (names_methods || each.empty() || !widest) return each;
  return {{wanted.id, wanted.reason, *widest}};
}

bool limits_something(const Limit& limit) { return !limit.doc.is_minimum() || limit.bound > 0; }

// Where the methods differ, each gets its own. The loosest is then for a method that comes later.
void add_first_limits(const budget::MetricDoc& doc, Gauges& gauges, bool is_narrowed,
                      budget::Budget& budget) {
  const std::vector<Explanation>& methods = gauges.whole().methods;
  std::vector<std::pair<std::string, Limit>> own;
  bool applies_to_all = !is_narrowed || doc.is_of_file();
  for (size_t i = 0; i < methods.size(); ++i) {
    if (const std::optional<double> value = gauges.read(doc.metric, i).value) {
      if (doc.is_minimum() && is_bookkeeping(methods[i].ops)) continue;
      own.emplace_back(methods[i].overview.method, budget::limit_around(doc, *value));
    } else if (!is_bookkeeping(methods[i].ops)) {
      applies_to_all = false;
    }
  }
  if (own.empty()) return;
  const auto [least, most] =
      std::ranges::minmax(own, {}, [](const auto& entry) { return entry.second.bound; });
  const Limit& loosest = (doc.is_minimum() ? least : most).second;
  if (applies_to_all && limits_something(loosest)) budget.limits.push_back(loosest);
  if (applies_to_all && least.second.bound == most.second.bound) return;
  for (const auto& [method, limit] : own) {
    if (limits_something(limit)) budget.methods[method].limits.push_back(limit);
  }
}

}  // namespace

std::string first_budget(Gauges& gauges, const ModelOptions& model, bool names_methods) {
  budget::Budget budget{.workload = model.workload, .shapes = model.inputs.shapes};
  for (const budget::MetricDoc& doc : budget::kMetrics) {
    // These run the model in every check, so they are the user's to add.
    if (doc.metric != budget::Metric::PeakMemory && !doc.is_rate())
      add_first_limits(doc, gauges, names_methods && !model.method.empty(), budget);
  }
  for (const Site site : sites_of(gauges.whole())) {
    for (const Finding& finding : findings_at(gauges.whole(), site)) {
      if (finding.severity > Severity::Medium ||
          std::ranges::count(budget.accepted, finding.id, &Acceptance::id) > 0)
        continue;
      std::ranges::move(acceptances_for({finding.id, "Present when the budget was first written"},
                                        Severity::Medium, gauges, names_methods),
                        std::back_inserter(budget.accepted));
    }
  }
  return budget::first_budget_text(budget);
}

std::string budget_accepting(const Acceptance& acceptance, const budget::Budget& budget,
                             std::string text, Gauges& gauges, bool names_methods) {
  find_rule(acceptance.id);
  std::vector<Acceptance> added =
      acceptances_for(acceptance, Severity::Note, gauges, names_methods);
  if (added.empty() && budget.acceptance_of(acceptance.id, "") == nullptr)
    fail("{}: has no finding {} to accept", gauges.whole().overview.path, acceptance.id);
  std::erase_if(added, [&](const Acceptance& one) {
    return budget.acceptance_of(one.id, one.method) != nullptr;
  });
  if (added.empty())
    fail("{}: accepts {} already; edit its reason or its caps there", budget.path, acceptance.id);
  for (const Acceptance& one : added) text = budget::with_acceptance(std::move(text), one);
  return text;
}

}  // namespace modelwhy
