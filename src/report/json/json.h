#pragma once

#include "rules/catalog.h"
#include "tasks/bisect.h"
#include "tasks/check.h"
#include "tasks/compare.h"
#include "tasks/fix.h"
#include "tasks/kernels.h"
#include "tasks/lineup.h"
#include "tasks/profile.h"
#include "tasks/profile_on_mac.h"
#include "tasks/size.h"
#include "tasks/stacks.h"

// Each result as one JSON object. docs/json.md describes the fields.
namespace modelwhy {

std::string explanation_json(const Whole<Explanation>& whole);
std::string ops_json(const Whole<OpListing>& whole, const std::string& by);
std::string profile_json(const Whole<Profile>& whole);
// traces/coreml/mac_profile.cpp reads this back.
std::string mac_profile_json(const MacReport& report);
std::string comparison_json(const FileComparison& files);
std::string repair_json(const Repair& repair);
std::string bisection_json(const Bisection& bisection);
std::string size_json(const SizeAccount& account);
std::string check_json(const BudgetCheck& check);
std::string rules_json(const std::vector<RuleDoc>& rules);

std::string kernels_json(const KernelNeeds& needs);
// For EXECUTORCH_SELECT_OPS_YAML, or the OPS_SCHEMA_YAML of gen_selected_ops.
std::string kernels_yaml(const KernelNeeds& needs);

std::string lineup_json(const Lineup& lineup);
// The fields of its rows that have one value.
std::string lineup_csv(const Lineup& lineup);

std::string stack_profile_json(const StackProfile& profile);
std::string stack_frames_json(const StackProfile& profile, const std::string& by);
std::string stack_comparison_json(const StackComparison& comparison);

}  // namespace modelwhy
