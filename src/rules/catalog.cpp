#include "rules/catalog.h"

#include "base/error.h"
#include "rules/coreml/diagnose.h"
#include "rules/executorch/diagnose.h"
#include "rules/runtime/diagnose.h"

namespace modelwhy {

std::vector<RuleDoc> all_rules() {
  std::vector<RuleDoc> rules = executorch_rules::docs();
  for (const RuleDoc& rule : runtime_rules::docs()) rules.push_back(rule);
  for (const RuleDoc& rule : coreml::rule_docs()) rules.push_back(rule);
  return rules;
}

RuleDoc find_rule(std::string_view id) {
  for (const RuleDoc& rule : all_rules()) {
    if (rule.id == id) return rule;
  }
  fail("there is no finding '{}'; `modelwhy rules` lists them", id);
}

}  // namespace modelwhy
