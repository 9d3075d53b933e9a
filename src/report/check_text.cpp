#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/check_report.h"
#include "report/ratio_words.h"
#include "report/text.h"
#include "report/whole_words.h"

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
  return {"slowdown", percent_change(slowdown.ratio.value_or(1)),
          "max " + percent_change(slowdown.max_ratio), std::string(name_of(slowdown.basis)),
          slowdown.passed      ? "ok"
          : slowdown.undecided ? "cannot tell"
                               : "FAILED"};
}

void write_limits(Page& page, const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  std::vector<Row> rows;
  const auto add = [&](const std::string& of, Row row) {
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
  page.blank();
  if (!rows.empty())
    page.table({"method", "limit", "model", "budget", "basis", "result"}, rows, "llrrll");
}

std::string times_sentence(const std::string& subject, const Slowdown& slowdown) {
  if (!slowdown.call_ms || !slowdown.interval) return "";
  const auto [before, after] = times_that_agree(*slowdown.call_ms, percent_change);
  return fmt::format(" {} went from {} to {}; with the noise, the change is {} to {}.", subject,
                     before, after, percent_change(slowdown.interval->low),
                     percent_change(slowdown.interval->high));
}

void write_slowdowns(Page& page, const std::string& baseline, const Slowdowns& slowdowns) {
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
  page.blank();
  page.paragraph(text);
}

void write_rulings(Page& page, const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  page.blank();
  for (const auto& [finding, site, passed, reason, outgrown] : check.rulings) {
    const std::string name =
        fmt::format("{}{} ({})", finding.id,
                    site && whole.methods.size() > 1 ? " in " + method_at(whole, site) : "",
                    name_of(finding.severity));
    if (!outgrown.empty()) {
      page.paragraph(
          fmt::format("Accepted, but grown: {}: {}. To live with that, raise the cap in {}.", name,
                      outgrown, check.budget.path),
          Style::Alarm);
    } else if (passed && reason.empty()) {
      page.paragraph(fmt::format("Allowed: {}", name), Style::Faint);
    } else if (passed) {
      page.paragraph(fmt::format("Accepted: {}: {}", name, reason));
    }
  }
  for (const budget::Acceptance& acceptance : check.unused_acceptances) {
    page.paragraph(
        fmt::format("{} is accepted{}, but no longer occurs; remove it from {}.", acceptance.id,
                    acceptance.method.empty() ? "" : " in " + acceptance.method, check.budget.path),
        Style::Warning);
  }
}

void write_failed_findings(Page& page, const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  for (const Site site : sites_of(whole)) {
    std::vector<Finding> failed;
    for (const Ruling& ruling : check.rulings) {
      if (ruling.site == site && !ruling.passed) failed.push_back(ruling.finding);
    }
    if (failed.empty()) continue;
    const Explanation& method = whole.methods[site.value_or(whole.main)];
    if (site && whole.methods.size() > 1) write_method_header(page, method.overview, whole);
    write_findings(page, failed, method.ops);
  }
  page.blank();
  const auto fixable = std::ranges::find_if(
      check.rulings, [](const Ruling& ruling) { return !ruling.passed && ruling.finding.fixable; });
  if (fixable != check.rulings.end())
    page.paragraph(fmt::format("`modelwhy fix` repairs {}.", fixable->finding.id), Style::Good);
  const auto unaccepted = std::ranges::find_if(check.rulings, [](const Ruling& ruling) {
    return !ruling.passed && ruling.outgrown.empty();
  });
  if (unaccepted == check.rulings.end()) return;
  page.paragraph(
      fmt::format("To live with a finding, add: --accept {} --reason TEXT", unaccepted->finding.id),
      Style::Faint);
}

}  // namespace

void write_check(Page& page, const BudgetCheck& check) {
  const Whole<Explanation>& whole = check.explanation;
  if (whole.methods.size() == 1) {
    write_overview(page, whole.methods[0].overview);
  } else {
    write_file_header(page, whole);
  }
  page.paragraph((check.wrote_budget ? "Wrote " : "Budget: ") + check.budget.path);
  page.blank();
  page.paragraph(check.summary, check.passed      ? Style::Good
                                : check.undecided ? Style::Warning
                                                  : Style::Alarm);
  for (const std::string& note : check.notes) page.paragraph(note, Style::Warning);
  write_limits(page, check);
  if (check.budget.baseline) write_slowdowns(page, check.budget.baseline->model, check.slowdowns);
  write_rulings(page, check);
  write_failed_findings(page, check);
}

}  // namespace modelwhy
