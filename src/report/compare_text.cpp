#include <fmt/core.h>

#include "base/text.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {
namespace {

using Style = Page::Style;

std::string change(const std::string& before, const std::string& after) {
  return before == after ? before : before + " -> " + after;
}

void write_rows(Page& page, const std::string& key, const std::vector<ComparisonRow>& compared) {
  const bool is_by_type = key == "type";
  std::vector<std::vector<std::string>> rows;
  rows.reserve(compared.size());
  for (const auto& [name, a, b, same] : compared) {
    rows.push_back(
        {name, std::to_string(a.count), std::to_string(b.count),
         is_by_type ? std::to_string(same) : change(format_share(a.share), format_share(b.share)),
         change(format_count(a.flops), format_count(b.flops)),
         change(format_bytes(a.bytes), format_bytes(b.bytes))});
  }
  page.blank();
  page.table({key, "A", "B", is_by_type ? "same" : "share", "flops", "bytes"}, rows, "lrrrrr");
}

void write_findings(Page& page, const std::string& label, const std::vector<Finding>& findings) {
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
  page.paragraph(comparison.summary, Style::Strong);
  if (comparison.ratio) {
    const bool is_noise = comparison.basis == Basis::Measured && comparison.significant == false;
    page.paragraph(fmt::format("A call of B takes {:.2f} times as long as one of A ({}{}).",
                               *comparison.ratio, name_of(comparison.basis),
                               is_noise ? ", and within the noise" : ""));
  }
  for (const std::string& note : comparison.notes) page.paragraph(note);
  std::vector<ComparisonRow> types = comparison.types;
  types.push_back(comparison.total);
  write_rows(page, "type", types);
  write_rows(page, "device", comparison.devices);
  write_findings(page, "Only in A", comparison.lost);
  write_findings(page, "Only in B", comparison.gained);
  std::vector<std::string> ids;
  ids.reserve(comparison.kept.size());
  for (const Finding& finding : comparison.kept) ids.push_back(finding.id);
  if (ids.empty()) return;
  page.blank();
  page.paragraph("In both: " + join(ids, ", "));
}

}  // namespace modelwhy
