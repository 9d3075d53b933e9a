#pragma once

#include <string>

#include "rules/catalog.h"
#include "tasks/compare.h"
#include "tasks/explain.h"
#include "tasks/fix.h"
#include "tasks/profile.h"

// Each result as one JSON object. docs/json.md describes the fields.
namespace modelwhy {

std::string explanation_json(const Explanation& explanation);
std::string ops_json(const OpListing& listing, const std::string& by);
std::string comparison_json(const Comparison& comparison);
std::string profile_json(const Profile& profile);
std::string repair_json(const Repair& repair);
std::string rules_json(const std::vector<RuleDoc>& rules);

}  // namespace modelwhy
