#pragma once

#include "report/describe/device.h"
#include "report/description.h"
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

// The words for each command's result.
namespace modelwhy {

// `in_full` has the ids of findings to show whole however low they are, or "all".
Description describe(const Whole<Explanation>& whole, const ModelOptions& options,
                     const Lines& in_full = {});
// `by` is "", "type", "module" or "device".
Description describe(const Whole<OpListing>& whole, const std::string& by);
Description describe(const Whole<Profile>& whole);
Description describe(const MacReport& report);
Description describe(const FileComparison& files);
Description describe(const Repair& repair, const ModelOptions& options);
// The same, with the findings and ops of both files, which are read again but not run.
Description describe_with_files(const Repair& repair, const ModelOptions& options);
Description describe(const Bisection& bisection);
Description describe(const SizeAccount& account);
Description describe(const BudgetCheck& check, const ModelOptions& options);
Description describe(const Lineup& lineup);
Description describe(const KernelNeeds& needs);

Description describe(const StackProfile& profile);
// Every function; or with `by`, classes for "type" and otherwise libraries.
Description describe(const StackProfile& profile, const std::string& by);
Description describe(const StackComparison& comparison);

Description describe(const std::vector<RuleDoc>& rules);
Description describe(const RuleDoc& rule);
// The manual's page.
std::string rules_markdown(const std::vector<RuleDoc>& rules);

}  // namespace modelwhy
