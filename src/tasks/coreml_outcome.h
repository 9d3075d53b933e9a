#pragma once

#include "passes/coreml/repairer.h"
#include "tasks/fix.h"

// What a Core ML repair reports, of a package or of those in a .pte.
namespace modelwhy {

// Starts `repair.coreml` with the checks that were made, and returns it.
CoreMLRepair& add_results(const coreml::Repairer& repairer, const std::string& input,
                          Repair& repair);

enum class FixedFile : uint8_t { Before, After };

// Adds the devices and findings of each function of the file at `path`.
void add_facts(const std::string& path, ModelOptions options, FixedFile side, CoreMLRepair& result);

// A rule may no longer see what a rewrite has only spelled differently.
void keep_unproved_findings(Repair& repair, CoreMLRepair& result);

}  // namespace modelwhy
