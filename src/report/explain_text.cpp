#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "report/measurement_text.h"
#include "report/planning_text.h"
#include "report/text.h"
#include "report/text_parts.h"
#include "report/whole_words.h"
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

void write_basis_of_times(Page& page, const Explanation& method) {
  if (method.measurement) write_measurement(page, *method.measurement);
  if (method.ops.planning) {
    write_planning(page, method.overview, method.ops, *method.ops.planning);
  } else if (!method.measurement) {
    page.paragraph("Not run: times are predicted from the graph, and good only for ranking");
  }
}

void write_causes(Page& page, const Explanation& method) {
  write_findings(page, method.findings, method.ops);
  page.blank();
  if (method.measurement && method.roofline)
    write_roofline(page, *method.measurement, *method.roofline);
}

void write_next_steps(Page& page, const Whole<Explanation>& whole, const ModelOptions& options) {
  const Explanation& main = whole.methods[whole.main];
  bool has_findings = !whole.findings.empty();
  bool is_fixable = std::ranges::any_of(whole.findings, &Finding::fixable);
  for (const Explanation& method : whole.methods) {
    has_findings = has_findings || !method.findings.empty();
    is_fixable = is_fixable || std::ranges::any_of(method.findings, &Finding::fixable);
  }
  if (whole.methods.size() > 1) page.blank();
  if (main.measurement && has_findings) {
    if (main.measurement->recorded_in.empty()) {
      page.line("A phone's times will differ; the causes carry over.", Style::Faint);
    } else if (main.is_without_model) {
      page.line("Give the .pte too, to learn the causes and whether `fix` repairs them.",
                Style::Faint);
    }
  }
  if (is_fixable)
    page.line("To repair this file:  " + fix_call(main.overview.path, options), Style::Good);
}

}  // namespace

void write_findings(Page& page, const std::vector<Finding>& findings, const OpTable& ops) {
  for (size_t i = 0; i < findings.size(); ++i) {
    page.blank();
    write_finding(page, i + 1, findings[i], ops);
  }
}

void write_explanation(Page& page, const Whole<Explanation>& whole, const ModelOptions& options) {
  const Explanation& main = whole.methods[whole.main];
  const bool is_alone = whole.methods.size() == 1;
  if (is_alone) {
    write_overview(page, main.overview);
    write_basis_of_times(page, main);
  } else {
    write_file_header(page, whole);
  }
  page.blank();
  page.paragraph(whole.summary, Style::Strong);
  if (main.wall) page.paragraph(main.wall->sentence, Style::Strong);
  if (!is_alone) write_table(page, method_table(whole));
  for (const Explanation& method : whole.methods) {
    if (!is_alone) {
      write_method_header(page, method.overview, whole);
      write_basis_of_times(page, method);
      if (method.ops.planning || !largest_cause(method.findings)) page.paragraph(method.summary);
    }
    write_causes(page, method);
  }
  if (!whole.findings.empty()) {
    write_heading(page, std::string(kWholeFile));
    write_findings(page, whole.findings, main.ops);
  }
  write_next_steps(page, whole, options);
}

}  // namespace modelwhy
