#pragma once

#include <string>
#include <vector>

#include "tasks/fix.h"

// What the text and the page of a repair both say.
namespace modelwhy {

// "1.79x"
std::string format_speedup(double speedup);

// Those that were timed, or whose memory was measured.
std::vector<const Repair::Method*> measured_methods(const Repair& repair);
std::vector<Race> races_of(const Repair& repair);

// "1.79x as fast", "encode 6.1x and forward 1.00x as fast". At least one method must be timed.
std::string speedups_of(const Repair& repair);

// What an app must change for the new file. Empty if nothing.
std::string new_backend_warning(const Repair& repair);

// What was left out, what the check could not show, and the other notes.
std::vector<std::string> notes_of(const Repair& repair);

}  // namespace modelwhy
