#include <fmt/format.h>

#include "report/describe/describe.h"

namespace modelwhy {

Description describe(const std::vector<RuleDoc>& rules) {
  Description description;
  for (auto rule = rules.begin(); rule != rules.end();) {
    Table table{.alignment = "ll", .lead = std::string(rule->format)};
    for (; rule != rules.end() && rule->format == table.lead; ++rule)
      table.rows.push_back({std::string(rule->id), std::string(rule->summary)});
    description.body.add(std::move(table));
  }
  description.closing.say("`modelwhy rules ID` explains one.", Tone::Faint);
  return description;
}

Description describe(const RuleDoc& rule) {
  Description description;
  description.verdict.text = fmt::format("{} ({}): {}", rule.id, rule.format, rule.summary);
  description.body.say_apart(std::string(rule.explanation));
  description.body.say_apart(fmt::format("Remedy: {}", rule.remedy));
  if (const std::string repairs = rule.all_repairs(); !repairs.empty())
    description.body.say("With `fix`: " + repairs);
  return description;
}

std::string rules_markdown(const std::vector<RuleDoc>& rules) {
  std::string text =
      "# Findings\n\n<!-- Written by scripts/docs, from src/rules/. -->\n\n"
      "Each finding, its remedy, and what `fix` does about it. `modelwhy rules ID` also gives the "
      "background, the thresholds and the sources.\n";
  std::string_view format;
  for (const RuleDoc& rule : rules) {
    if (rule.format != format) text += fmt::format("\n## {}\n", format = rule.format);
    text += fmt::format("\n### {}\n\n{}\n\n**Remedy:** {}\n", rule.id, rule.summary, rule.remedy);
    if (const std::string repairs = rule.all_repairs(); !repairs.empty())
      text += fmt::format("\n**`fix`:** {}\n", repairs);
  }
  return text;
}

}  // namespace modelwhy
