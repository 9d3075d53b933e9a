#include "tasks/check.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/files.h"
#include "base/suggest.h"
#include "base/text.h"
#include "budget/write.h"
#include "device/confinement.h"
#include "rules/runtime/diagnose.h"
#include "tasks/budget_drafts.h"
#include "tasks/compare_methods.h"
#include "tasks/input_files.h"
#include "tasks/subject.h"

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

void require_writable(const ModelOptions& model, const CheckOptions& options) {
  require_safe_output(options.budget_path, input_files(model));
  if (options.init && !options.force && fs::exists(options.budget_path))
    fail("{}: exists; add --force to replace it", options.budget_path);
}

// The methods that have ops.
std::vector<std::string> methods_beside(const Subject& subject) {
  if (!subject.pte)
    return subject.program ? subject.program->functions : std::vector<std::string>();
  std::vector<std::string> names;
  for (const Graph& method : subject.pte->methods) {
    if (!method.ops.empty()) names.push_back(method.name);
  }
  return names;
}

void require_named(const std::string& method, const std::string& place, const std::string& path,
                   const std::vector<std::string>& methods) {
  if (std::ranges::count(methods, method) > 0) return;
  fail("{}: {} has no method '{}'{}", place, path, method,
       methods.empty() ? "" : "; " + suggestion(method, methods));
}

// Completes `model` from the budget and the evidence. The files may come in any order; afterwards
// `path` is the model. Returns all its methods.
std::vector<std::string> settle_options(const budget::Budget& budget, ModelOptions& model) {
  if (model.inputs.shapes.empty() && !model.inputs.has_arrays())
    model.inputs.shapes = budget.shapes;
  const std::vector<Subject> subjects =
      budget.schema == 1 ? std::vector{open_subject(model)} : open_subjects(model).methods;
  const Subject& main = subjects[0];
  const std::string& path = main.options.path;
  if ((!main.pte && !main.program) ||
      std::ranges::count(main.records, path, &coreml::Record::path) > 0)
    fail("{}: is a recording; give its model too", path);
  std::ranges::replace(model.more_paths, path, model.path);
  model.path = path;
  // The model is also read without its evidence, which may be what names its inputs.
  for (const Subject& subject : subjects)
    model.inputs.names.insert(subject.options.inputs.names.begin(),
                              subject.options.inputs.names.end());

  std::vector<std::string> methods = methods_beside(main);
  if (budget.schema == 1 && methods.size() > 1)
    model.method = main.pte ? main.graph->name : main.program->graph.name;
  for (const auto& [name, method] : budget.methods)
    require_named(name, method.place, path, methods);
  if (model.workload.is_known()) return methods;
  for (const auto& [name, calls] : budget.workload.calls)
    require_named(name, budget.workload_place, path, methods);
  model.workload = budget.workload;
  return methods;
}

void require_findable(const budget::Ban& ban, const Whole<Explanation>& whole) {
  const RuleDoc rule = find_rule(ban.id);
  const std::string& model = whole.overview.path;
  if (std::ranges::none_of(whole.methods, [&](const Explanation& method) {
        return (rule.format == "Core ML") == method.ops.planning.has_value();
      }))
    fail("{}: {} cannot apply to {}: it is a finding of {}", ban.place, ban.id, model, rule.format);
  if (runtime_rules::is_of_run({.id = ban.id}) &&
      std::ranges::all_of(whole.methods, [](const Explanation& method) {
        return method.overview.records.empty() && !method.measurement;
      }))
    fail("{}: {} cannot apply to {}: it shows only in a recording; give one", ban.place, ban.id,
         model);
}

LimitResult hold_to(const budget::Limit& limit, Site site, Gauges& gauges) {
  constexpr double kRounding = 1e-9;
  const Whole<Explanation>& whole = gauges.whole();
  const Reading reading = gauges.read(limit.doc.metric, site.value_or(0));
  if (!reading.value) {
    fail("{}: {} cannot apply to {}{}: {}", limit.place, limit.doc.key,
         whole.methods.size() > 1 ? method_at(whole, site) + " of " : "", whole.overview.path,
         reading.obstacle);
  }
  const double excess = (*reading.value - limit.bound) * (limit.doc.is_minimum() ? -1 : 1);
  return {limit, *reading.value, reading.basis, excess <= kRounding, site};
}

void hold_to_limits(Gauges& gauges, BudgetCheck& check) {
  for (const budget::Limit& limit : check.budget.limits) {
    if (limit.doc.is_of_file()) check.limits.push_back(hold_to(limit, std::nullopt, gauges));
  }
  const std::vector<Explanation>& methods = check.explanation.methods;
  for (size_t i = 0; i < methods.size(); ++i) {
    for (const budget::Limit& limit : check.budget.limits_of(methods[i].overview.method)) {
      // A method without work has no shares.
      if (methods.size() > 1 && limit.doc.is_minimum() && is_bookkeeping(methods[i].ops)) continue;
      check.limits.push_back(hold_to(limit, i, gauges));
    }
  }
}

std::string outgrown(const Acceptance& acceptance, Site site, Gauges& gauges) {
  if (acceptance.caps.empty()) return "";
  const budget::Costs costs = gauges.costs_of(acceptance.id, site);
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

Ruling rule_on(const Finding& finding, Site site, const budget::Budget& budget, Gauges& gauges) {
  if (const Acceptance* accepted =
          budget.acceptance_of(finding.id, method_at(gauges.whole(), site))) {
    const std::string excess = outgrown(*accepted, site, gauges);
    return {finding, site, excess.empty(), accepted->reason, excess};
  }
  return {finding, site,
          std::ranges::count(budget.forbidden, finding.id, &budget::Ban::id) == 0 &&
              (!budget.fail_on || finding.severity > *budget.fail_on)};
}

void rule_on_findings(Gauges& gauges, BudgetCheck& check) {
  const budget::Budget& budget = check.budget;
  const Whole<Explanation>& whole = check.explanation;
  for (const budget::Ban& ban : budget.forbidden) require_findable(ban, whole);
  for (const Site site : sites_of(whole)) {
    for (const Finding& finding : findings_at(whole, site))
      check.rulings.push_back(rule_on(finding, site, budget, gauges));
  }
  for (const Acceptance& acceptance : budget.accepted) {
    const bool may_serve_another = acceptance.method.empty()
                                       ? budget.schema > 1 && !check.unguarded.empty()
                                       : std::ranges::count(check.unguarded, acceptance.method) > 0;
    const bool is_used = std::ranges::any_of(check.rulings, [&](const Ruling& ruling) {
      return ruling.finding.id == acceptance.id &&
             (acceptance.method.empty() || acceptance.method == method_at(whole, ruling.site));
    });
    if (!is_used && !may_serve_another) check.unused_acceptances.push_back(acceptance);
  }
}

void note_unguarded(const std::vector<std::string>& methods, const ModelOptions& model,
                    BudgetCheck& check) {
  if (model.method.empty()) return;
  check.unguarded = methods;
  std::erase(check.unguarded, model.method);
  if (check.unguarded.empty()) return;
  const std::string remedy =
      check.budget.schema == 1
          ? "To guard every method, write `schema = 2` at the top of the budget, or start anew "
            "with --init --force; and give no --method."
          : "To guard every method, give no --method.";
  check.notes.push_back(fmt::format("Only {} was checked, and not {}. {}", model.method,
                                    join(check.unguarded, ", "), remedy));
}

// In the order of the report.
std::vector<std::string> failures_in(const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  std::vector<std::string> failures;
  const auto add = [&](std::string_view what, std::string_view link, const std::string& method) {
    const bool is_named = whole.methods.size() > 1 && !method.empty();
    failures.push_back(is_named ? fmt::format("{} {} {}", what, link, method) : std::string(what));
  };
  for (const LimitResult& result : check.limits) {
    if (!result.passed && !result.undecided)
      add(result.limit.doc.title, "of", method_at(whole, result.site));
  }
  for (const AccuracyResult& result : check.accuracy) {
    if (!result.passed) add(doc_of(result.measure).title, "of", result.method);
  }
  for (const Slowdown& slowdown : check.slowdowns.methods) {
    if (slowdown.has_failed()) add("slowdown", "of", slowdown.method);
  }
  if (check.slowdowns.total && check.slowdowns.total->has_failed())
    add("slowdown", "of", "all calls");
  for (const Ruling& ruling : check.rulings) {
    if (!ruling.passed) add(ruling.finding.id, "in", method_at(whole, ruling.site));
  }
  return failures;
}

void judge(const ModelOptions& model, Gauges& gauges, BudgetCheck& check) {
  const budget::Budget& budget = check.budget;
  rule_on_findings(gauges, check);
  hold_to_limits(gauges, check);
  if (const auto& fidelity = budget.accuracy) {
    check.accuracy = within(fidelity->place + ": the accuracy cannot be measured",
                            [&] { return hold_to_reference(*fidelity, model); });
  }
  if (const auto& baseline = budget.baseline) {
    check.slowdowns = within(baseline->place + ": the baseline cannot be compared",
                             [&] { return slowdowns_against(*baseline, budget.methods, model); });
  } else if (check.limits.empty() && !budget.fail_on && budget.forbidden.empty() &&
             !budget.accuracy) {
    fail("{}: sets no limit for what was checked, so any model would pass", budget.path);
  }
  if (budget.baseline || budget.accuracy) {
    const std::string unconfined = why_runs_were_unconfined();
    check.explanation.overview.unconfined = unconfined;
    check.explanation.methods[check.explanation.main].overview.unconfined = unconfined;
  }
  for (LimitResult& result : check.limits) {
    result.undecided =
        !result.passed && model.run.has_doubtful_times() && result.limit.doc.is_rate();
  }
  const std::vector<std::string> failures = failures_in(check);
  check.undecided =
      failures.empty() && (check.slowdowns.is_undecided() ||
                           std::ranges::any_of(check.limits, &LimitResult::undecided));
  check.passed = failures.empty() && !check.undecided;
  check.summary = check.passed ? "Within budget."
                  : check.undecided
                      ? "Cannot tell: the timings are too noisy or too few to judge the slowdown."
                      : fmt::format("Over budget: {}.", join(failures, ", "));
}

}  // namespace

bool BudgetCheck::has_passed(size_t method) const {
  const auto fails_here = [&](const auto& result) {
    return result.site == method && !result.passed;
  };
  const Slowdown* slowdown = slowdowns.of(method_at(explanation, method));
  const auto is_inaccurate = [&](const AccuracyResult& result) {
    return !result.passed &&
           (explanation.methods.size() == 1 || result.method == method_at(explanation, method));
  };
  return std::ranges::none_of(accuracy, is_inaccurate) &&
         std::ranges::none_of(limits, fails_here) && std::ranges::none_of(rulings, fails_here) &&
         (slowdown == nullptr || slowdown->passed);
}

std::vector<size_t> BudgetCheck::order() const {
  std::vector<size_t> places(explanation.methods.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_partition(places, [&](size_t place) { return !has_passed(place); });
  return places;
}

BudgetCheck check_budget(ModelOptions model, const CheckOptions& options) {
  const std::string& path = options.budget_path;
  BudgetCheck check{.wrote_budget = options.init || options.acceptance};
  if (check.wrote_budget) require_writable(model, options);
  std::string text;
  if (!options.init) check.budget = budget::parse_budget(text = text_in(path), path);
  const std::vector<std::string> methods = settle_options(check.budget, model);
  // Only a Mac can tell where Core ML really puts the ops.
  check.explanation = explain(model, model.run.device && is_coreml_model(model.path));
  note_unguarded(methods, model, check);
  Gauges gauges(check.explanation, model);
  const bool names_methods = methods.size() > 1 && check.budget.schema > 1;
  if (options.init) text = first_budget(gauges, model, names_methods);
  if (options.acceptance)
    text = budget_accepting(*options.acceptance, check.budget, text, gauges, names_methods);
  if (check.wrote_budget) check.budget = budget::parse_budget(text, path);
  judge(model, gauges, check);
  if (check.wrote_budget)
    publish_text(text, path, options.init ? input_files(model) : std::vector<std::string>());
  return check;
}

}  // namespace modelwhy
