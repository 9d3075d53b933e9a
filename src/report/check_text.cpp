#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/check_report.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {
namespace {

using budget::Unit;
using Row = std::vector<std::string>;
using Style = Page::Style;

std::string amount(double value, Unit unit) {
  if (unit == Unit::Bytes) return format_bytes(value);
  return unit == Unit::Share ? fmt::format("{:.1f}%", value * 100) : fmt::format("{:.0f}", value);
}

// The margin is spelled out, since a value and its limit may round to the same figure.
Row row_of(const LimitResult& result) {
  const auto& [doc, bound, place] = result.limit;
  const double margin = std::abs(result.value - bound);
  std::string outcome = "ok";
  if (!result.passed) {
    outcome = doc.unit == Unit::Share ? fmt::format("FAILED by {:.3g} points", margin * 100)
                                      : "FAILED by " + amount(margin, doc.unit);
  }
  return {std::string(doc.title), amount(result.value, doc.unit),
          (doc.is_minimum() ? "min " : "max ") + amount(bound, doc.unit),
          result.basis ? std::string(name_of(*result.basis)) : "", outcome};
}

std::string percent_change(double ratio) { return fmt::format("{:+.1f}%", (ratio - 1) * 100); }

Row row_of(const Slowdown& slowdown) {
  return {"slowdown", percent_change(slowdown.ratio), "max " + percent_change(slowdown.max_ratio),
          std::string(name_of(slowdown.basis)),
          slowdown.passed      ? "ok"
          : slowdown.undecided ? "cannot tell"
                               : "FAILED"};
}

void write_slowdown(Page& page, const Slowdown& slowdown) {
  std::string text = fmt::format("The baseline is {}.", slowdown.baseline);
  if (slowdown.call_ms && slowdown.interval) {
    text += fmt::format(" A call went from {} to {}; with the noise, the change is {} to {}.",
                        format_ms((*slowdown.call_ms)[0]), format_ms((*slowdown.call_ms)[1]),
                        percent_change(slowdown.interval->low),
                        percent_change(slowdown.interval->high));
  }
  for (const std::string& note : slowdown.notes) text += " " + note;
  page.blank();
  page.paragraph(text);
}

void write_rulings(Page& page, const BudgetCheck& check) {
  std::vector<Finding> failed;
  std::string unaccepted;
  page.blank();
  for (size_t i = 0; i < check.rulings.size(); ++i) {
    const Finding& finding = check.explanation.findings[i];
    const Ruling& ruling = check.rulings[i];
    const std::string name = fmt::format("{} ({})", finding.id, name_of(finding.severity));
    if (!ruling.passed) {
      failed.push_back(finding);
      if (ruling.outgrown.empty()) {
        if (unaccepted.empty()) unaccepted = finding.id;
        continue;
      }
      page.paragraph(
          fmt::format("Accepted, but grown: {}: {}. To live with that, raise the cap in {}.", name,
                      ruling.outgrown, check.budget.path),
          Style::Alarm);
    } else if (ruling.reason.empty()) {
      page.paragraph(fmt::format("Allowed: {}", name), Style::Faint);
    } else {
      page.paragraph(fmt::format("Accepted: {}: {}", name, ruling.reason));
    }
  }
  for (const budget::Acceptance& acceptance : check.unused_acceptances) {
    page.paragraph(fmt::format("{} is accepted, but no longer occurs; remove it from {}.",
                               acceptance.id, check.budget.path),
                   Style::Warning);
  }
  if (failed.empty()) return;
  write_findings(page, failed, check.explanation.ops);
  page.blank();
  if (const auto fixable = std::ranges::find(failed, true, &Finding::fixable);
      fixable != failed.end())
    page.paragraph(fmt::format("`modelwhy fix` repairs {}.", fixable->id), Style::Good);
  if (unaccepted.empty()) return;
  page.paragraph(fmt::format("To live with a finding, add: --accept {} --reason TEXT", unaccepted),
                 Style::Faint);
}

}  // namespace

void write_check(Page& page, const BudgetCheck& check) {
  write_overview(page, check.explanation.overview);
  page.paragraph((check.wrote_budget ? "Wrote " : "Budget: ") + check.budget.path);
  page.blank();
  page.paragraph(check.summary, check.passed      ? Style::Good
                                : check.undecided ? Style::Warning
                                                  : Style::Alarm);
  std::vector<Row> rows;
  for (const LimitResult& result : check.limits) rows.push_back(row_of(result));
  if (check.slowdown) rows.push_back(row_of(*check.slowdown));
  page.blank();
  if (!rows.empty()) page.table({"limit", "model", "budget", "basis", "result"}, rows, "lrrll");
  if (check.slowdown) write_slowdown(page, *check.slowdown);
  write_rulings(page, check);
}

}  // namespace modelwhy
