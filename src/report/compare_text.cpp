#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {
namespace {

using Style = Page::Style;

std::string change(const std::string& before, const std::string& after) {
  return before == after ? before : before + " -> " + after;
}

void write_rows(Page& page, const std::string& key, const std::vector<ComparisonRow>& compared,
                const Comparison& comparison) {
  const OpTable& before = comparison.before.ops;
  const OpTable& after = comparison.after.ops;
  const bool is_timed = before.basis == Basis::Measured && after.basis == Basis::Measured;
  const bool has_work = before.has_work() && after.has_work();
  const bool is_by_type = key == "type";
  std::vector<std::vector<std::string>> rows;
  rows.reserve(compared.size());
  for (const auto& [name, a, b, same] : compared) {
    rows.push_back(
        {name, std::to_string(a.count), std::to_string(b.count),
         is_by_type ? std::to_string(same) : change(format_share(a.share), format_share(b.share)),
         is_timed ? change(format_ms(a.time_ms), format_ms(b.time_ms)) : "",
         has_work ? change(format_count(a.flops), format_count(b.flops)) : "",
         has_work ? change(format_bytes(a.bytes), format_bytes(b.bytes)) : ""});
  }
  page.blank();
  page.table({key, "A", "B", is_by_type ? "same" : "share", "time", "flops", "bytes"}, rows,
             "lrrrrrr");
}

std::string verdict_of(const Comparison& comparison) {
  const double ratio = comparison.ratio.value_or(1);
  const auto number = [](double value) {
    return fmt::format("{:.{}f}", value, value < 0.1 ? 3 : 2);
  };
  if (!comparison.interval || !comparison.call_ms)
    return fmt::format("A call of B takes {} times as long as one of A ({}).", number(ratio),
                       name_of(comparison.basis));
  const std::string verdict = !comparison.significant    ? "Too few calls to tell"
                              : !*comparison.significant ? "The difference is noise"
                              : ratio < 1 ? fmt::format("B is {:.3g} times as fast", 1 / ratio)
                                          : "B is slower";
  return fmt::format(
      "{}: a call of B ({}) takes {} times as long as one of A ({}), between {} and {}.", verdict,
      format_ms(comparison.call_ms->at(1)), number(ratio), format_ms(comparison.call_ms->at(0)),
      number(comparison.interval->low), number(comparison.interval->high));
}

void write_changes(Page& page, std::vector<OpChange> changes) {
  constexpr size_t kMostRows = 12;
  if (changes.empty()) return;
  if (changes.size() > kMostRows) {
    OpChange others{fmt::format("({} more)", changes.size() - kMostRows + 1)};
    for (; changes.size() >= kMostRows; changes.pop_back()) {
      others.before += changes.back().before;
      others.after += changes.back().after;
    }
    changes.push_back(others);
  }
  const auto types = [](const OpGroup& group) {
    const size_t second = group.name.find('+');
    return group.name.empty() ? ""
                              : fmt::format("{} {}{}", group.count, group.name.substr(0, second),
                                            second == std::string::npos ? "" : " etc.");
  };
  std::vector<std::vector<std::string>> rows;
  rows.reserve(changes.size());
  for (const auto& [name, a, b] : changes) {
    const double gain = a.time_ms - b.time_ms;
    rows.push_back({name, format_ms(a.time_ms), format_ms(b.time_ms),
                    (gain > 0 ? "-" : "+") + format_ms(std::abs(gain)), types(a), types(b)});
  }
  page.blank();
  page.table({"ops", "A", "B", "change", "in A", "in B"}, rows, "lrrrll");
}

void write_labelled(Page& page, const std::string& label, const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    page.blank();
    page.line(fmt::format("{}: {}, {}", label, finding.id, name_of(finding.severity)),
              Style::Strong);
    page.paragraph(finding.message, Style::Plain, 3);
  }
}

}  // namespace

void write_comparison(Page& page, const Comparison& comparison) {
  write_overview(page, comparison.before.overview, "A  ");
  write_overview(page, comparison.after.overview, "B  ");
  page.blank();
  if (comparison.interval) page.paragraph(verdict_of(comparison), Style::Strong);
  page.paragraph(comparison.summary, comparison.interval ? Style::Plain : Style::Strong);
  if (comparison.ratio && !comparison.interval) page.paragraph(verdict_of(comparison));
  for (const std::string& note : comparison.notes) page.paragraph(note);
  if (comparison.basis == Basis::Measured) write_changes(page, comparison.ops);
  std::vector<ComparisonRow> types = comparison.types;
  types.push_back(comparison.total);
  write_rows(page, "type", types, comparison);
  write_rows(page, "device", comparison.devices, comparison);
  write_labelled(page, "Only in A", comparison.lost);
  write_labelled(page, "Only in B", comparison.gained);
  std::vector<std::string> ids;
  ids.reserve(comparison.kept.size());
  for (const Finding& finding : comparison.kept) ids.push_back(finding.id);
  if (ids.empty()) return;
  page.blank();
  page.paragraph("In both: " + join(ids, ", "));
}

}  // namespace modelwhy
