#include "rules/catalog.h"

#include "base/error.h"
#include "rules/executorch/diagnose.h"

namespace modelwhy {

std::vector<RuleDoc> all_rules() { return executorch_rules::docs(); }

RuleDoc find_rule(std::string_view id) {
  for (const RuleDoc& rule : all_rules()) {
    if (rule.id == id) return rule;
  }
  fail("there is no finding '{}'; `modelwhy rules` lists them", id);
}

}  // namespace modelwhy
