#include "report/check_report.h"
#include "report/json_parts.h"
#include "report/ops_json.h"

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

Json json_of(const Slowdown& slowdown) {
  const auto& interval = slowdown.interval;
  return {{"baseline", slowdown.baseline},
          {"ratio", slowdown.ratio},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()},
          {"max_ratio", slowdown.max_ratio},
          {"basis", name_of(slowdown.basis)},
          {"passed", slowdown.passed},
          {"undecided", slowdown.undecided},
          {"notes", slowdown.notes}};
}

}  // namespace

std::string check_json(const BudgetCheck& check) {
  Json limits = Json::array();
  for (const LimitResult& result : check.limits) limits.push_back(json_of(result));
  Json findings =
      json_of(check.explanation.findings, check.explanation.ops, check.explanation.overview.method);
  for (size_t i = 0; i < check.rulings.size(); ++i) {
    findings[i]["passed"] = check.rulings[i].passed;
    findings[i]["accepted"] = or_null(check.rulings[i].reason);
    findings[i]["outgrown"] = or_null(check.rulings[i].outgrown);
  }
  Json unused = Json::array();
  for (const budget::Acceptance& acceptance : check.unused_acceptances)
    unused.push_back(acceptance.id);
  return json_document({{"model", overview_json(check.explanation.overview)},
                        {"budget", check.budget.path},
                        {"passed", check.passed},
                        {"undecided", check.undecided},
                        {"summary", check.summary},
                        {"limits", std::move(limits)},
                        {"slowdown", check.slowdown ? json_of(*check.slowdown) : Json()},
                        {"findings", std::move(findings)},
                        {"unused_acceptances", std::move(unused)}});
}

}  // namespace modelwhy
