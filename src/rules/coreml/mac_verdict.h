#pragma once

#include <string>
#include <vector>

#include "formats/coreml/program.h"
#include "rules/finding.h"
#include "traces/coreml/mac_profile.h"

// What the measurements of a Mac say.
namespace modelwhy::coreml {

// "the first load had not ended after 300 s"
std::string describe(const Problem& problem, const MacProfile& profile);

// The settings with which the model does not run, or is slow to load, and those that do better.
// Empty if all is well.
std::string trouble_in(const MacProfile& profile);

// The trouble, or else which setting is fastest.
std::string verdict_on(const MacProfile& profile);

// A line for each problem, and for the times of each run but `chosen`.
std::vector<std::string> remarks_on(const MacProfile& profile, const MacRun& chosen);

// If the Neural Engine keeps `chosen` from loading quickly, adds what was measured to the finding
// ane-compile-risk, which is made if the file gave no suspect.
void blame_ane_compiler(const MacProfile& profile, const MacRun& chosen, const Program& program,
                        std::vector<Finding>& findings);

}  // namespace modelwhy::coreml
