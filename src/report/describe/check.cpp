#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/findings.h"
#include "report/describe/ratios.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

using budget::Unit;

std::string amount_in(double value, Unit unit) {
  if (unit == Unit::Bytes) return format_bytes(value);
  return unit == Unit::Share ? fmt::format("{:.1f}%", value * 100) : fmt::format("{:.0f}", value);
}

// The margin is spelled out, since a value and its limit may round to the same figure.
Lines row_of(const LimitResult& result) {
  const auto& [doc, bound, place] = result.limit;
  const double margin = std::abs(result.value - bound);
  std::string outcome = "ok";
  if (!result.passed) {
    outcome = doc.unit == Unit::Share ? fmt::format("FAILED by {:.3g} points", margin * 100)
                                      : "FAILED by " + amount_in(margin, doc.unit);
  }
  return {std::string(doc.title), amount_in(result.value, doc.unit),
          (doc.is_minimum() ? "min " : "max ") + amount_in(bound, doc.unit),
          result.basis ? std::string(name_of(*result.basis)) : "", outcome};
}

std::string percent_change(double ratio) { return fmt::format("{:+.1f}%", (ratio - 1) * 100); }

Lines row_of(const Slowdown& slowdown) {
  return {"slowdown", percent_change(slowdown.ratio.value_or(1)),
          "max " + percent_change(slowdown.max_ratio), std::string(name_of(slowdown.basis)),
          slowdown.passed      ? "ok"
          : slowdown.undecided ? "cannot tell"
                               : "FAILED"};
}

Lines row_of(const AccuracyResult& result) {
  const MeasureDoc& doc = doc_of(result.measure);
  return {std::string(doc.title),
          result.value ? format_measure(result.measure, *result.value) : "NaN or inf",
          (doc.is_minimum ? "min " : "max ") + format_measure(result.measure, result.bound),
          std::string(name_of(Basis::Measured)), result.passed ? "ok" : "FAILED"};
}

Table table_of_limits(const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  Rows rows;
  const auto add = [&](const std::string& of, Lines row) {
    row.insert(row.begin(), whole.methods.size() > 1 ? of : "");
    rows.push_back(std::move(row));
  };
  for (const LimitResult& result : check.limits) {
    if (!result.site) add("(file)", row_of(result));
  }
  if (check.slowdowns.total) add("(all calls)", row_of(*check.slowdowns.total));
  for (const size_t place : check.order()) {
    const std::string name = method_at(whole, place);
    for (const LimitResult& result : check.limits) {
      if (result.site == place) add(name, row_of(result));
    }
    if (const Slowdown* slowdown = check.slowdowns.of(name)) add(name, row_of(*slowdown));
  }
  for (const AccuracyResult& result : check.accuracy) add(result.method, row_of(result));
  return {"Limits", {"method", "limit", "model", "budget", "basis", "result"}, rows, "llrrll"};
}

std::string times_sentence(const std::string& subject, const Slowdown& slowdown) {
  if (!slowdown.call_ms || !slowdown.interval) return "";
  const auto [before, after] = times_that_agree(*slowdown.call_ms, percent_change);
  return fmt::format(" {} went from {} to {}; with the noise, the change is {} to {}.", subject,
                     before, after, percent_change(slowdown.interval->low),
                     percent_change(slowdown.interval->high));
}

std::string slowdowns_text(const std::string& baseline, const Slowdowns& slowdowns) {
  std::string text = fmt::format("The baseline is {}.", baseline);
  std::vector<std::string> notes = slowdowns.notes;
  const auto add = [&](const std::string& subject, const Slowdown& slowdown) {
    text += times_sentence(subject, slowdown);
    for (const std::string& note : slowdown.notes) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  };
  for (const Slowdown& slowdown : slowdowns.methods)
    add(slowdowns.methods.size() > 1 ? "A call of " + slowdown.method : "A call", slowdown);
  if (slowdowns.total) add("All calls", *slowdowns.total);
  for (const std::string& note : notes) text += " " + note;
  return text;
}

void add_rulings(Blocks& blocks, const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  for (const auto& [finding, site, passed, reason, outgrown] : check.rulings) {
    const std::string name =
        fmt::format("{}{} ({})", finding.id,
                    site && whole.methods.size() > 1 ? " in " + method_at(whole, site) : "",
                    name_of(finding.severity));
    if (!outgrown.empty()) {
      blocks.say(fmt::format("Accepted, but grown: {}: {}. To live with that, raise the cap in {}.",
                             name, outgrown, check.budget.path),
                 Tone::Alarm);
    } else if (passed && reason.empty()) {
      blocks.say(fmt::format("Allowed: {}", name), Tone::Faint);
    } else if (passed) {
      blocks.say(fmt::format("Accepted: {}: {}", name, reason));
    }
  }
  for (const budget::Acceptance& acceptance : check.unused_acceptances) {
    blocks.say(
        fmt::format("{} is accepted{}, but no longer occurs; remove it from {}.", acceptance.id,
                    acceptance.method.empty() ? "" : " in " + acceptance.method, check.budget.path),
        Tone::Warning);
  }
}

void add_failed_findings(Blocks& blocks, const BudgetCheck& check, Site site,
                         const NextSteps& next) {
  const Whole<Explanation>& whole = check.explanation;
  for (const Ruling& ruling : check.rulings) {
    if (ruling.site != site || ruling.passed) continue;
    Card card = card_of(ruling.finding, whole.methods[site.value_or(whole.main)].ops, next);
    card.is_brief = false;
    blocks.add(std::move(card));
  }
}

}  // namespace

Description describe(const BudgetCheck& check, const ModelOptions& options) {
  const Whole<Explanation>& whole = check.explanation;
  const NextSteps next(whole.overview.path, options);
  Description description = describe_methods(whole, [&](const Explanation& method, auto& part) {
    part.sides = {{&method.overview, &method.ops}};
    add_failed_findings(part.body, check, &method - whole.methods.data(), next);
    if (part.body.empty()) part.forms = kOnPage;
  });
  description.forms = kEverywhere;
  description.sources.say((check.wrote_budget ? "Wrote " : "Budget: ") + check.budget.path);
  description.verdict = {check.summary, check.passed      ? Tone::Good
                                        : check.undecided ? Tone::Warning
                                                          : Tone::Alarm};
  Blocks first;
  for (const std::string& note : check.notes) first.say(note, Tone::Warning);
  first.add(table_of_limits(check));
  if (check.budget.baseline)
    first.say_apart(slowdowns_text(check.budget.baseline->model, check.slowdowns));
  add_rulings(first, check);
  add_failed_findings(first, check, std::nullopt, next);
  description.body.insert(description.body.begin(), first.begin(), first.end());
  if (std::ranges::any_of(check.limits, [](const LimitResult& one) { return !one.passed; })) {
    const std::string model = shell_path(whole.overview.path) + data_flags(options);
    description.closing.add(Code{"To see where the time and the bytes go:",
                                 {"modelwhy " + model, "modelwhy size " + model}});
  }
  const auto unaccepted = std::ranges::find_if(check.rulings, [](const Ruling& ruling) {
    return !ruling.passed && ruling.outgrown.empty();
  });
  if (unaccepted != check.rulings.end())
    description.closing.say(fmt::format("To live with a finding, add: --accept {} --reason TEXT",
                                        unaccepted->finding.id),
                            Tone::Faint);
  return description;
}

}  // namespace modelwhy
