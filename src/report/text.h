#pragma once

#include "report/page.h"
#include "rules/catalog.h"
#include "tasks/compare.h"
#include "tasks/explain.h"
#include "tasks/fix.h"
#include "tasks/profile.h"

// Each result as text for a terminal.
namespace modelwhy {

void write_findings(Page& page, const std::vector<Finding>& findings, const OpTable& ops);
void write_explanation(Page& page, const Whole<Explanation>& whole, const ModelOptions& options);
// `by` is "", "type", "module" or "device".
void write_ops(Page& page, const Whole<OpListing>& whole, const std::string& by);
void write_comparison(Page& page, const Comparison& comparison);
void write_profile(Page& page, const Whole<Profile>& whole);
void write_repair(Page& page, const Repair& repair);

void write_rule_list(Page& page, const std::vector<RuleDoc>& rules);
void write_rule(Page& page, const RuleDoc& rule);
// The page docs/findings.md.
std::string rules_markdown(const std::vector<RuleDoc>& rules);

}  // namespace modelwhy
