#pragma once

#include <string>

#include "rules/catalog.h"
#include "tasks/compare.h"
#include "tasks/explain.h"
#include "tasks/fix.h"
#include "tasks/profile.h"

// Each result as one JSON object. docs/json.md describes the fields.
namespace modelwhy {

std::string explanation_json(const Whole<Explanation>& whole);
std::string ops_json(const Whole<OpListing>& whole, const std::string& by);
std::string comparison_json(const Comparison& comparison);
std::string profile_json(const Whole<Profile>& whole);
std::string repair_json(const Repair& repair);
std::string rules_json(const std::vector<RuleDoc>& rules);

}  // namespace modelwhy
