#include "tasks/check.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "budget/write.h"
#include "rules/runtime/diagnose.h"
#include "run/confinement.h"
#include "tasks/gauges.h"
#include "tasks/input_files.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;
using budget::Acceptance;

std::string text_in(const std::string& path) {
  std::error_code unreadable;
  if (!fs::exists(path, unreadable) && !unreadable)
    fail("{}: no such file; --init writes a first budget", path);
  return within(path, [&] { return std::string(Bytes::map_file(path).text()); });
}

void save(const std::string& text, const std::string& path,
          const std::vector<std::string>& inputs) {
  TempDir scratch;
  const std::string draft = scratch.new_path(".toml");
  write_file(draft, {Bytes::copy(text.data(), text.size())});
  publish_file(draft, path, inputs);
}

void require_writable(const ModelOptions& model, const CheckOptions& options) {
  require_safe_output(options.budget_path, input_files(model));
  if (options.init && !options.force && fs::exists(options.budget_path))
    fail("{}: exists; add --force to replace it", options.budget_path);
}

// The files may come in any order. Afterwards `path` is the model.
Explanation explain_model(ModelOptions& model) {
  Explanation explanation = explain_method(model, false);
  const Overview& overview = explanation.overview;
  if (explanation.is_without_model || std::ranges::count(overview.records, overview.path) > 0)
    fail("{}: is a recording; give its model too", overview.path);
  std::ranges::replace(model.more_paths, overview.path, model.path);
  model.path = overview.path;
  if (overview.methods.size() > 1) model.method = overview.method;
  return explanation;
}

bool has_finding(const Explanation& explanation, const std::string& id) {
  return std::ranges::count(explanation.findings, id, &Finding::id) > 0;
}

budget::Costs caps_for(const std::string& id, const Explanation& explanation, Gauges& gauges) {
  using budget::Cost;
  budget::Costs costs = gauges.costs_of(id);
  const Finding& finding = *std::ranges::find(explanation.findings, id, &Finding::id);
  // A severity that comes from a share rises when another cause is cured, so a time is better.
  if (finding.share && (costs.contains(Cost::PredictedMs) || costs.contains(Cost::MeasuredMs))) {
    costs.erase(Cost::Ops);
    costs.erase(Cost::Severity);
  }
  return budget::caps_around(std::move(costs));
}

std::string first_budget(const Explanation& explanation, Gauges& gauges) {
  std::vector<budget::Limit> limits;
  for (const budget::MetricDoc& doc : budget::kMetrics) {
    const std::optional<double> value = gauges.read(doc.metric).value;
    if (!value) continue;
    const budget::Limit limit = budget::limit_around(doc, *value);
    if (!doc.is_minimum() || limit.bound > 0) limits.push_back(limit);
  }
  std::vector<Acceptance> accepted;
  for (const Finding& finding : explanation.findings) {
    if (finding.severity <= Severity::Medium &&
        std::ranges::count(accepted, finding.id, &Acceptance::id) == 0)
      accepted.push_back({finding.id, "Present when the budget was first written",
                          caps_for(finding.id, explanation, gauges)});
  }
  return budget::first_budget_text(limits, accepted);
}

std::string accepting(Acceptance acceptance, const std::string& text, const BudgetCheck& check,
                      Gauges& gauges) {
  find_rule(acceptance.id);
  if (std::ranges::count(check.budget.accepted, acceptance.id, &Acceptance::id) > 0)
    fail("{}: accepts {} already; edit its reason or its caps there", check.budget.path,
         acceptance.id);
  if (!has_finding(check.explanation, acceptance.id))
    fail("{}: has no finding {} to accept", check.explanation.overview.path, acceptance.id);
  acceptance.caps = caps_for(acceptance.id, check.explanation, gauges);
  return budget::with_acceptance(text, acceptance);
}

void require_findable(const budget::Ban& ban, const Explanation& explanation) {
  const RuleDoc rule = find_rule(ban.id);
  const std::string& model = explanation.overview.path;
  if ((rule.format == "Core ML") != explanation.ops.planning.has_value())
    fail("{}: {} cannot apply to {}: it is a finding of {}", ban.place, ban.id, model, rule.format);
  if (runtime_rules::is_of_run({.id = ban.id}) && explanation.overview.records.empty() &&
      !explanation.measurement)
    fail("{}: {} cannot apply to {}: it shows only in a recording; give one", ban.place, ban.id,
         model);
}

LimitResult hold_to(const budget::Limit& limit, Gauges& gauges, const std::string& model) {
  constexpr double kRounding = 1e-9;
  const Reading reading = gauges.read(limit.doc.metric);
  if (!reading.value)
    fail("{}: {} cannot apply to {}: {}", limit.place, limit.doc.key, model, reading.obstacle);
  const double excess = (*reading.value - limit.bound) * (limit.doc.is_minimum() ? -1 : 1);
  return {limit, *reading.value, reading.basis, excess <= kRounding};
}

std::string outgrown(const Acceptance& acceptance, Gauges& gauges) {
  if (acceptance.caps.empty()) return "";
  const budget::Costs costs = gauges.costs_of(acceptance.id);
  std::vector<std::string> excesses;
  for (const auto& [cost, key] : budget::kCosts) {
    if (!acceptance.caps.contains(cost) || !costs.contains(cost) ||
        costs.at(cost) <= acceptance.caps.at(cost))
      continue;
    excesses.push_back(fmt::format("{} is over {} = {}", budget::cost_text(cost, costs.at(cost)),
                                   key, budget::cost_text(cost, acceptance.caps.at(cost))));
  }
  return join(excesses, "; ");
}

Ruling rule_on(const Finding& finding, const budget::Budget& budget, Gauges& gauges) {
  const auto accepted = std::ranges::find(budget.accepted, finding.id, &Acceptance::id);
  if (accepted != budget.accepted.end()) {
    const std::string excess = outgrown(*accepted, gauges);
    return {excess.empty(), accepted->reason, excess};
  }
  return {.passed = std::ranges::count(budget.forbidden, finding.id, &budget::Ban::id) == 0 &&
                    (!budget.fail_on || finding.severity > *budget.fail_on)};
}

void judge(const ModelOptions& model, Gauges& gauges, BudgetCheck& check) {
  const budget::Budget& budget = check.budget;
  std::vector<std::string> failures;
  for (const budget::Ban& ban : budget.forbidden) require_findable(ban, check.explanation);
  for (const budget::Limit& limit : budget.limits) {
    if (!check.limits.emplace_back(hold_to(limit, gauges, model.path)).passed)
      failures.emplace_back(limit.doc.title);
  }
  if (const auto& baseline = budget.baseline) {
    check.slowdown = within(baseline->place + ": the baseline cannot be compared",
                            [&] { return slowdown_against(*baseline, model); });
    check.explanation.overview.unconfined = why_runs_were_unconfined();
    if (!check.slowdown->passed && !check.slowdown->undecided) failures.emplace_back("slowdown");
  }
  for (const Finding& finding : check.explanation.findings) {
    if (!check.rulings.emplace_back(rule_on(finding, budget, gauges)).passed)
      failures.push_back(finding.id);
  }
  for (const Acceptance& acceptance : budget.accepted) {
    if (!has_finding(check.explanation, acceptance.id))
      check.unused_acceptances.push_back(acceptance);
  }
  check.undecided = failures.empty() && check.slowdown && check.slowdown->undecided;
  check.passed = failures.empty() && !check.undecided;
  check.summary = check.passed ? "Within budget."
                  : check.undecided
                      ? "Cannot tell: the timings are too noisy to judge the slowdown."
                      : fmt::format("Over budget: {}.", join(failures, ", "));
}

}  // namespace

BudgetCheck check_budget(ModelOptions model, const CheckOptions& options) {
  const std::string& path = options.budget_path;
  BudgetCheck check{.wrote_budget = options.init || options.acceptance};
  if (check.wrote_budget) require_writable(model, options);
  std::string text;
  if (!options.init) check.budget = budget::parse_budget(text = text_in(path), path);
  check.explanation = explain_model(model);
  Gauges gauges(check.explanation, model);
  if (options.init) text = first_budget(check.explanation, gauges);
  if (options.acceptance) text = accepting(*options.acceptance, text, check, gauges);
  if (check.wrote_budget) check.budget = budget::parse_budget(text, path);
  judge(model, gauges, check);
  if (check.wrote_budget)
    save(text, path, options.init ? input_files(model) : std::vector<std::string>());
  return check;
}

}  // namespace modelwhy
