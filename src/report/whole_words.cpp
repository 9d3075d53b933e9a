#include "report/whole_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace modelwhy {
namespace {

// "encoder=1,decoder=20"
std::string example_calls(const WholeFile& file) {
  return fmt::format("{}=1,{}=20", file.costs[1].name, file.costs[0].name);
}

}  // namespace

Digest::Table method_table(const WholeFile& file, const std::vector<std::string>& causes) {
  const bool is_known = file.workload.is_known();
  const bool has_one_basis = std::ranges::all_of(
      file.costs, [&](const MethodCost& cost) { return cost.basis == file.costs[0].basis; });
  Digest::Table table{.title = "Methods",
                      .header = {"method", "calls", "a call", "basis", "share", "largest cause"},
                      .alignment = "lrrlrl",
                      .caption = workload_sentence(file)};
  for (const MethodCost& cost : file.costs) {
    table.rows.push_back({cost.name, is_known ? std::to_string(cost.calls) : "",
                          cost.call_ms ? format_ms(*cost.call_ms) : "",
                          has_one_basis ? "" : std::string(name_of(cost.basis)),
                          is_known && cost.share ? format_share(*cost.share) : "",
                          causes.empty() ? "" : causes[table.rows.size()]});
  }
  if (has_one_basis && file.costs[0].basis != Basis::Measured)
    table.header[2] += fmt::format(", {}", name_of(file.costs[0].basis));
  return table;
}

Digest::Table method_table(const Whole<Explanation>& whole) {
  std::vector<std::string> causes;
  for (const Explanation& method : whole.methods) {
    const Finding* cause = largest_cause(method.findings);
    causes.push_back(cause == nullptr ? "none"
                     : cause->share
                         ? fmt::format("{}, {} of a call", cause->id, format_share(*cause->share))
                         : cause->id);
  }
  return method_table(whole, causes);
}

std::string workload_sentence(const WholeFile& file) {
  if (!file.workload.is_known())
    return fmt::format("The order counts one call of each. To weigh them, give --calls {}.",
                       example_calls(file));
  const std::string whose =
      file.workload.source == Workload::Source::Given ? "Your calls" : "The recorded calls";
  if (!file.total_ms) return whose + " have no total, as their times are not on one scale.";
  return fmt::format("{} add up to {} at these times.", whose, format_ms(*file.total_ms));
}

void write_file_header(Page& page, const WholeFile& file) {
  Overview overview = file.overview;
  overview.signature = count_of(file.costs.size(), "method");
  overview.methods.clear();
  write_overview(page, overview);
}

void write_table(Page& page, const Digest::Table& table) {
  page.blank();
  page.table(table.header, table.rows, table.alignment);
  if (!table.caption.empty()) page.paragraph(table.caption, Page::Style::Faint);
  page.blank();
}

void write_heading(Page& page, const std::string& title) {
  page.blank();
  page.paragraph("== " + title, Page::Style::Strong);
}

void write_method_header(Page& page, const Overview& method, const WholeFile& file) {
  write_heading(page, method.signature.empty() ? method.method : method.signature);
  write_remarks(page, own_part(method, file.overview));
}

}  // namespace modelwhy
