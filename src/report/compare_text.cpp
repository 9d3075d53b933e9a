#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "report/compare_report.h"
#include "report/compare_words.h"
#include "report/whole_words.h"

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

void write_compared_method(Page& page, const Comparison& comparison,
                           const std::vector<std::string>& more_notes) {
  page.blank();
  if (comparison.interval) page.paragraph(call_verdict(comparison), Style::Strong);
  page.paragraph(comparison.summary, comparison.interval ? Style::Plain : Style::Strong);
  if (comparison.ratio && !comparison.interval) page.paragraph(call_verdict(comparison));
  for (const std::string& note : comparison.notes) page.paragraph(note);
  for (const std::string& note : more_notes) page.paragraph(note);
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

void write_compared_header(Page& page, const Comparison& method, const FileComparison& files) {
  const Overview& a = method.before.overview;
  const Overview& b = method.after.overview;
  page.blank();
  page.paragraph("== " + (b.signature.empty() ? b.method : b.signature), Style::Strong);
  if (a.signature != b.signature) page.paragraph("In A: " + a.signature, Style::Faint);
  for (const auto& [label, own] :
       {std::pair("A: ", own_part(a, files.before)), std::pair("B: ", own_part(b, files.after))}) {
    for (const std::string& warning : own.warnings)
      page.paragraph(fmt::format("Warning: {}{}", label, warning), Style::Warning);
    if (own.size) page.paragraph(label + sentence_on(*own.size), Style::Faint);
    for (const std::string& remark : own.remarks) page.paragraph(label + remark, Style::Faint);
  }
}

}  // namespace

void write_comparison(Page& page, const FileComparison& files) {
  if (files.methods.size() == 1) {
    write_overview(page, files.methods[0].before.overview, "A  ");
    write_overview(page, files.methods[0].after.overview, "B  ");
    return write_compared_method(page, files.methods[0], notes_on(files));
  }
  const auto write_file = [&](Overview file, size_t unshared, const std::string& label) {
    file.signature = count_of(files.methods.size() + unshared, "method");
    file.methods.clear();
    write_overview(page, file, label);
  };
  write_file(files.before, files.only_before.size(), "A  ");
  write_file(files.after, files.only_after.size(), "B  ");
  page.blank();
  page.paragraph(files_verdict(files), Style::Strong);
  for (const std::string& note : notes_on(files)) page.paragraph(note);
  write_table(page, compared_methods(files));
  for (const Comparison& method : files.methods) {
    write_compared_header(page, method, files);
    write_compared_method(page, method, {});
  }
}

}  // namespace modelwhy
