#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "report/measurement_text.h"
#include "report/planning_text.h"
#include "report/text.h"
#include "report/text_parts.h"
#include "rules/runtime/diagnose.h"

namespace modelwhy {
namespace {

using Style = Page::Style;

constexpr size_t kIndent = 3;

// Without an ETRecord there is no source line, and a module is only a number.
std::string origin_in_source(const OpRow& row) {
  if (row.source.empty()) return "";
  return fmt::format("{} {}", row.module, std::filesystem::path(row.source).filename().string());
}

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
                    shapes_of(row), origin_in_source(row)});
  }
  page.table({}, rows, "rlrll", kIndent + 2);
  if (finding.ops.size() > kMostOps)
    page.line(fmt::format("and {} more", finding.ops.size() - kMostOps), Style::Faint, kIndent + 2);
  if (finding.certainty && finding.severity != Severity::Note)
    page.paragraph(fmt::format("How sure: {}. {}", name_of(*finding.certainty), finding.evidence),
                   Style::Faint, kIndent);
  if (!finding.advice.empty())
    page.paragraph(
        (ops.planning || runtime_rules::is_of_run(finding) ? "Remedy: " : "In the source: ") +
            finding.advice,
        Style::Plain, kIndent);
  for (const std::string& line : split(finding.code, '\n'))
    page.line(line, Style::Good, kIndent + 2);
}

std::string fix_call(const std::string& model, const ModelOptions& options) {
  std::filesystem::path output = model.ends_with('/') ? model.substr(0, model.size() - 1) : model;
  output.replace_extension(".fast" + output.extension().string());
  std::string command = fmt::format("modelwhy fix {} -o {}", shell_path(model), shell_path(output));
  for (const std::string& path : options.data_paths) command += " --data " + shell_path(path);
  return command;
}

}  // namespace

void write_findings(Page& page, const std::vector<Finding>& findings, const OpTable& ops) {
  for (size_t i = 0; i < findings.size(); ++i) {
    page.blank();
    write_finding(page, i + 1, findings[i], ops);
  }
}

void write_explanation(Page& page, const Explanation& explanation, const ModelOptions& options) {
  const std::optional<Measurement>& measured = explanation.measurement;
  write_overview(page, explanation.overview);
  if (measured) write_measurement(page, *measured);
  if (explanation.ops.planning) {
    write_planning(page, explanation.overview, explanation.ops, *explanation.ops.planning);
  } else if (!measured) {
    page.paragraph("Not run: times are predicted from the graph, and good only for ranking");
  }
  page.blank();
  page.paragraph(explanation.summary, Style::Strong);
  if (explanation.wall) page.paragraph(explanation.wall->sentence, Style::Strong);
  write_findings(page, explanation.findings, explanation.ops);
  page.blank();
  if (measured && explanation.roofline) write_roofline(page, *measured, *explanation.roofline);
  if (measured && !explanation.findings.empty()) {
    if (measured->recorded_in.empty()) {
      page.line("A phone's times will differ; the causes carry over.", Style::Faint);
    } else if (explanation.is_without_model) {
      page.line("Give the .pte too, to learn the causes and whether `fix` repairs them.",
                Style::Faint);
    }
  }
  if (std::ranges::any_of(explanation.findings, &Finding::fixable))
    page.line("To repair this file:  " + fix_call(explanation.overview.path, options), Style::Good);
}

}  // namespace modelwhy
