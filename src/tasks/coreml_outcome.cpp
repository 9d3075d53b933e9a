#include "tasks/coreml_outcome.h"

#include <algorithm>

#include "tasks/coreml_explain.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

void add_facts(Subject subject, CoreMLFacts& facts) {
  if (!subject.program) return;  // another method of the .pte calls Core ML
  const Explanation explanation = explain_coreml(std::move(subject));
  facts.ops += explanation.ops.rows.size();
  for (const OpRow& row : explanation.ops.rows) {
    if (!row.device.empty()) ++facts.ops_by_device[row.device];
  }
  if (explanation.ops.planning) facts.switches += explanation.ops.planning->switches.size();
  for (const Finding& finding : explanation.findings) {
    const auto known =
        std::ranges::find(facts.findings, finding.id, &std::pair<std::string, Severity>::first);
    if (known == facts.findings.end()) {
      facts.findings.emplace_back(finding.id, finding.severity);
    } else {
      known->second = std::min(known->second, finding.severity);
    }
  }
}

void keep_finding(std::string_view id, const CoreMLFacts& before, CoreMLFacts& after) {
  using Found = std::pair<std::string, Severity>;
  const auto kept = std::ranges::find(before.findings, id, &Found::first);
  if (kept == before.findings.end()) return;
  std::erase_if(after.findings, [&](const Found& found) { return found.first == id; });
  after.findings.push_back(*kept);
}

}  // namespace

CoreMLRepair& add_results(const coreml::Repairer& repairer, const std::string& input,
                          Repair& repair) {
  const coreml::RegionVerifier& checks = repairer.checks();
  CoreMLRepair& result = repair.coreml.emplace(CoreMLRepair{.input = input,
                                                            .checked_regions = checks.regions,
                                                            .max_error = checks.max_error,
                                                            .tolerance = checks.tolerance});
  for (const auto& [cause, ops] : checks.left_alone)
    result.left_alone.push_back({cause.first, cause.second, {ops.begin(), ops.end()}});
  for (const auto& [pass, function, cause] : repairer.left_out())
    repair.left_out.push_back({pass, function, "check", cause});
  result.is_checked_whole = checks.has_run_whole;
  result.uncured = repairer.uncured();
  repair.check.max_error = std::max(repair.check.max_error.value_or(0), checks.max_error);
  repair.check.tolerance = std::max(repair.check.tolerance, checks.tolerance);
  repair.notes.insert(repair.notes.end(), repairer.notes().begin(), repairer.notes().end());
  return result;
}

void add_facts(const std::string& path, ModelOptions options, FixedFile side,
               CoreMLRepair& result) {
  options.path = path;
  options.may_run = false;
  std::vector<Subject> subjects = open_subjects(options).methods;
  result.function = subjects[0].graph ? subjects[0].graph->name : subjects[0].program->graph.name;
  add_facts(std::move(subjects[0]), side == FixedFile::Before ? result.before : result.after);
  std::vector<CoreMLRepair::Function>& others = result.other_functions;
  for (size_t i = 1; i < subjects.size(); ++i) {
    if (!subjects[i].program) continue;
    const std::string name = subjects[i].options.method;
    auto known = std::ranges::find(others, name, &CoreMLRepair::Function::name);
    if (known == others.end()) known = others.insert(known, {name});
    add_facts(std::move(subjects[i]), side == FixedFile::Before ? known->before : known->after);
  }
}

void keep_unproved_findings(Repair& repair, CoreMLRepair& result) {
  for (const passes::PassResult& pass : repair.passes) {
    const std::string_view id = coreml::finding_kept_by(pass.name);
    if (id.empty()) continue;
    repair.notes.push_back(
        fmt::format("Nobody has measured what the pass {} gains, so {} is not counted as repaired.",
                    pass.name, id));
    keep_finding(id, result.before, result.after);
    for (CoreMLRepair::Function& other : result.other_functions)
      keep_finding(id, other.before, other.after);
  }
}

}  // namespace modelwhy
