#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "report/planning_text.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {
namespace {

using Style = Page::Style;

constexpr size_t kIndent = 3;

void write_finding(Page& page, size_t number, const Finding& finding, const OpTable& ops) {
  constexpr Style kStyles[] = {Style::Alarm, Style::Warning, Style::Strong, Style::Strong};
  std::string cost;
  if (finding.time_ms && !ops.planning) cost += format_ms(*finding.time_ms) + ", ";
  if (finding.share) cost += format_share(*finding.share) + ", ";
  page.line(fmt::format("{}. {}   {}{}", number, finding.id, cost, name_of(finding.severity)),
            kStyles[static_cast<int>(finding.severity)]);
  page.paragraph(finding.message, Style::Plain, kIndent);
  if (finding.severity > Severity::Medium && !ops.planning) return;

  constexpr size_t kMostOps = 3;
  std::vector<std::vector<std::string>> rows;
  for (size_t i = 0; i < std::min(finding.ops.size(), kMostOps); ++i) {
    const OpRow& row = ops.row_of(finding.ops[i]);
    rows.push_back({fmt::format("#{}", row.index), row.type,
                    ops.planning  ? row.device
                    : row.time_ms ? format_ms(*row.time_ms)
                                  : "",
                    shapes_of(row)});
  }
  page.table({}, rows, "rlrl", kIndent + 2);
  if (finding.ops.size() > kMostOps)
    page.line(fmt::format("and {} more", finding.ops.size() - kMostOps), Style::Faint, kIndent + 2);
  if (finding.certainty && finding.severity != Severity::Note)
    page.paragraph(fmt::format("How sure: {}. {}", name_of(*finding.certainty), finding.evidence),
                   Style::Faint, kIndent);
  if (!finding.advice.empty())
    page.paragraph((ops.planning ? "Remedy: " : "In the source: ") + finding.advice, Style::Plain,
                   kIndent);
  for (const std::string& line : split(finding.code, '\n'))
    page.line(line, Style::Good, kIndent + 2);
}

std::string fix_call(const ModelOptions& options) {
  std::filesystem::path output = options.path;
  output.replace_extension(".fast" + output.extension().string());
  std::string command =
      fmt::format("modelwhy fix {} -o {}", shell_quoted(options.path), shell_quoted(output));
  for (const std::string& path : options.data_paths) command += " --data " + shell_quoted(path);
  return command;
}

}  // namespace

void write_explanation(Page& page, const Explanation& explanation, const ModelOptions& options) {
  write_overview(page, explanation.overview);
  if (explanation.ops.planning) {
    write_planning(page, explanation.overview, explanation.ops, *explanation.ops.planning);
  } else if (explanation.measurement) {
    write_measurement(page, *explanation.measurement);
  } else {
    page.paragraph("Not run: times are predicted from the graph, and good only for ranking");
  }
  page.blank();
  page.paragraph(explanation.summary, Style::Strong);
  for (size_t i = 0; i < explanation.findings.size(); ++i) {
    page.blank();
    write_finding(page, i + 1, explanation.findings[i], explanation.ops);
  }
  if (explanation.findings.empty() || explanation.ops.planning) return;
  page.blank();
  if (explanation.measurement)
    page.line("A phone's times will differ; the causes carry over.", Style::Faint);
  if (std::ranges::any_of(explanation.findings, &Finding::fixable))
    page.line("To repair this file:  " + fix_call(options), Style::Good);
}

}  // namespace modelwhy
