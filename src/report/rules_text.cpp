#include <fmt/format.h>

#include "report/text.h"

namespace modelwhy {

void write_rule_list(Page& page, const std::vector<RuleDoc>& rules) {
  std::string_view format;
  for (const RuleDoc& rule : rules) {
    if (rule.format != format) {
      if (!format.empty()) page.blank();
      page.line(std::string(format = rule.format), Page::Style::Strong);
    }
    page.line(fmt::format("{:<23} {}", rule.id, rule.summary), Page::Style::Plain, 2);
  }
  page.blank();
  page.line("`modelwhy rules ID` explains one.", Page::Style::Faint);
}

void write_rule(Page& page, const RuleDoc& rule) {
  page.paragraph(fmt::format("{} ({}): {}", rule.id, rule.format, rule.summary),
                 Page::Style::Strong);
  page.blank();
  page.paragraph(std::string(rule.explanation));
  page.blank();
  page.paragraph(fmt::format("In the source: {}", rule.remedy));
  if (!rule.repair.empty()) page.paragraph(fmt::format("With `fix`: {}", rule.repair));
}

std::string rules_markdown(const std::vector<RuleDoc>& rules) {
  std::string text =
      "# Findings\n\n<!-- Written by `modelwhy rules --markdown`. The text is in src/rules/. "
      "-->\n\n"
      "`high` and `medium` mean \"act on this\", so a healthy model has neither. A chain of causes "
      "is reported once, at its root.\n";
  std::string_view format;
  for (const RuleDoc& rule : rules) {
    if (rule.format != format) text += fmt::format("\n## {}\n", format = rule.format);
    text += fmt::format("\n### {}\n\n{}\n\n{}\n\n**In the source.** {}\n", rule.id, rule.summary,
                        rule.explanation, rule.remedy);
    if (!rule.repair.empty()) text += fmt::format("\n**With `fix`.** {}\n", rule.repair);
  }
  return text;
}

}  // namespace modelwhy
