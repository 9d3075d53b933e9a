#pragma once

#include "report/page.h"
#include "tasks/fix.h"

// The parts of a report of `fix` that are about Core ML. Each needs `repair.coreml`.
namespace modelwhy {

// Rows for the table of before and after.
std::vector<std::vector<std::string>> coreml_rows(const Repair& repair);
void write_left_alone(Page& page, const Repair& repair);
// How to chain the parts, if there are any, and how to measure.
void write_next_steps(Page& page, const Repair& repair);

// What to run on a Mac to compare the old file with the new.
std::vector<std::string> measuring_commands(const Repair& repair);

}  // namespace modelwhy
