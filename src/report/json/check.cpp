#include <algorithm>

#include "report/json/json.h"
#include "report/json/ops.h"

namespace modelwhy {
namespace {

Json json_of(const LimitResult& result) {
  const auto number = [&](double value) {
    constexpr double kLargestWhole = 9e18;
    const bool is_whole = result.limit.doc.unit != budget::Unit::Share && value < kLargestWhole;
    return is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
  };
  return {{"key", result.limit.doc.key},
          {"limit", number(result.limit.bound)},
          {"value", number(result.value)},
          {"basis", result.basis ? Json(name_of(*result.basis)) : Json()},
          {"passed", result.passed}};
}

Json slowdown_json(const Slowdown* slowdown, const BudgetCheck& check) {
  if (slowdown == nullptr || !check.budget.baseline) return {};
  const auto& interval = slowdown->interval;
  const auto& ms = slowdown->call_ms;
  return {{"baseline", check.budget.baseline->model},
          {"ratio", or_null(slowdown->ratio)},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()},
          {"time_ms", interval && ms ? Json{{"before", ms->at(0)}, {"after", ms->at(1)}} : Json()},
          {"max_ratio", slowdown->max_ratio},
          {"basis", name_of(slowdown->basis)},
          {"passed", slowdown->passed},
          {"undecided", slowdown->undecided},
          {"notes", slowdown->notes}};
}

void add_limits_at(Site site, const BudgetCheck& check, Json& limits) {
  for (const LimitResult& result : check.limits) {
    if (result.site == site) limits.push_back(json_of(result));
  }
}

Json judged_findings(const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  Json findings = Json::array();
  for (const auto& [finding, site, passed, reason, outgrown] : check.rulings) {
    Json& entry = findings.emplace_back(json_of(
        {finding}, whole.methods[site.value_or(whole.main)].ops, method_at(whole, site))[0]);
    entry["passed"] = passed;
    entry["accepted"] = or_null(reason);
    entry["outgrown"] = or_null(outgrown);
  }
  return findings;
}

// Those of that method alone, or without one, those that occur in none.
Json unused_ids(const BudgetCheck& check, Site site) {
  Json ids = Json::array();
  for (const budget::Acceptance& acceptance : check.unused_acceptances) {
    const bool belongs = site ? acceptance.method == method_at(check.explanation, site)
                              : std::ranges::none_of(check.rulings, [&](const Ruling& ruling) {
                                  return ruling.finding.id == acceptance.id;
                                });
    if (belongs && std::count(ids.begin(), ids.end(), acceptance.id) == 0)
      ids.push_back(acceptance.id);
  }
  return ids;
}

}  // namespace

std::string check_json(const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  const Slowdowns& slowdowns = check.slowdowns;
  Json methods = Json::array();
  for (const size_t place : check.order()) {
    const std::string name = method_at(whole, place);
    Json& entry = methods.emplace_back(Json{{"name", or_null(name)},
                                            {"calls", whole.costs[place].calls},
                                            {"passed", check.has_passed(place)},
                                            {"limits", Json::array()},
                                            {"slowdown", slowdown_json(slowdowns.of(name), check)},
                                            {"unused_acceptances", unused_ids(check, place)}});
    add_limits_at(place, check, entry["limits"]);
  }
  Json limits = Json::array();
  add_limits_at(std::nullopt, check, limits);
  add_limits_at(whole.main, check, limits);
  Json accuracy = Json::array();
  for (const auto& [measure, bound, method, output, value, passed] : check.accuracy) {
    accuracy.push_back({{"key", budget::key_of(measure)},
                        {"limit", bound},
                        {"value", or_null(value)},
                        {"method", method},
                        {"output", output},
                        {"passed", passed}});
  }
  std::vector<std::string> notes = check.notes;
  notes.insert(notes.end(), slowdowns.notes.begin(), slowdowns.notes.end());
  return json_document(
      {{"model", overview_json(whole.methods[whole.main].overview)},
       {"budget", check.budget.path},
       {"passed", check.passed},
       {"undecided", check.undecided},
       {"summary", check.summary},
       {"notes", notes},
       {"limits", std::move(limits)},
       {"accuracy", std::move(accuracy)},
       {"slowdown", slowdown_json(slowdowns.of(method_at(whole, whole.main)), check)},
       {"workload",
        {{"source", name_of(whole.workload.source)},
         {"slowdown", slowdown_json(slowdowns.total ? &*slowdowns.total : nullptr, check)}}},
       {"methods", std::move(methods)},
       {"unguarded_methods", check.unguarded},
       {"findings", judged_findings(check)},
       {"unused_acceptances", unused_ids(check, std::nullopt)}});
}

}  // namespace modelwhy
