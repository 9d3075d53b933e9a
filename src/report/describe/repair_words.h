#pragma once

#include "report/description.h"
#include "tasks/fix.h"

// The sentences on a repair.
namespace modelwhy {

// "Wrote model.fast.pte: 1.79x as fast (...)", or why it is an unchanged copy.
std::string repair_verdict(const Repair& repair);

// "1.79x", for a change of time.
std::string format_speedup(const TimeChange& change);
// "1.71 to 1.88"
std::string speedup_interval(const TimeChange& change);
// Before and after. They divide to the speedup.
Lines repair_times(const TimeChange& change);

// Those to show that were timed, or whose memory was measured.
std::vector<const Repair::Method*> measured_methods(const Repair& repair);

// "largest error 1.2e-06, over 9 calls (limit 1e-04)"
std::string check_summary(const Verification& check);
// What was left out, what the check could not show, and the other notes.
Lines notes_of(const Repair& repair);

// These need `repair.coreml`.
void add_coreml_changes(Blocks& blocks, const Repair& repair);
void add_coreml_leftovers(Blocks& blocks, const Repair& repair);
// How to chain the parts, if there are any, and how to measure.
void add_coreml_steps(Blocks& blocks, const Repair& repair);
// What to run on a Mac to compare the old file with the new.
Lines measuring_commands(const Repair& repair);

}  // namespace modelwhy
