#include "rules/catalog.h"

#include "base/error.h"
#include "base/suggest.h"
#include "rules/coreml/diagnose.h"
#include "rules/executorch/diagnose.h"
#include "rules/runtime/diagnose.h"
#include "rules/vulkan/diagnose.h"

namespace modelwhy {

std::string RuleDoc::all_repairs() const {
  return fmt::format("{}{}{}", repair, repair.empty() || repair_on_request.empty() ? "" : " ",
                     repair_on_request);
}

std::vector<RuleDoc> all_rules() {
  std::vector<RuleDoc> rules = executorch_rules::docs();
  for (const RuleDoc& rule : vulkan_rules::docs()) rules.push_back(rule);
  for (const RuleDoc& rule : runtime_rules::docs()) rules.push_back(rule);
  for (const RuleDoc& rule : coreml::rule_docs()) rules.push_back(rule);
  return rules;
}

std::vector<std::string> rule_ids() {
  std::vector<std::string> ids;
  for (const RuleDoc& rule : all_rules()) ids.emplace_back(rule.id);
  return ids;
}

RuleDoc find_rule(std::string_view id) {
  for (const RuleDoc& rule : all_rules()) {
    if (rule.id == id) return rule;
  }
  fail("there is no finding '{}'; {}", id,
       suggestion(id, rule_ids(), "`modelwhy rules` lists them"));
}

}  // namespace modelwhy
