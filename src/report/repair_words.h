#pragma once

#include <string>
#include <vector>

#include "report/digest.h"
#include "tasks/fix.h"

// What the text and the page of a repair both say.
namespace modelwhy {

// "Nothing gained: ... OUT is an unchanged copy."
std::string unchanged_sentence(const Repair& repair, const std::string& output);

// "1.79x", for a change of time.
std::string format_speedup(const TimeChange& change);
// "1.71 to 1.88"
std::string speedup_interval(const TimeChange& change);
// Before and after. They divide to the speedup.
std::array<std::string, 2> repair_times(const TimeChange& change);
// "10 ms -> 25 ms, repaid after 3 calls"
std::string load_change(const Race& race);

// Those to show that were timed, or whose memory was measured.
std::vector<const Repair::Method*> measured_methods(const Repair& repair);
// A row for each of them. It has none if there is only one.
Digest::Table repaired_methods(const Repair& repair);

// "1.79x as fast (interval 1.71 to 1.88; 119 ms -> 66.5 ms, on this machine with 2 threads)". Empty
// if nothing was timed.
std::string gain_of(const Repair& repair);

// What an app must change for the new file. Empty if nothing.
std::string new_backend_warning(const Repair& repair);

// What was left out, what the check could not show, and the other notes.
std::vector<std::string> notes_of(const Repair& repair);

}  // namespace modelwhy
