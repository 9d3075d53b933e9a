#pragma once

#include "tasks/subject.h"

// Joins timings that were taken earlier to their model, or reads them alone.
namespace modelwhy {

// For a subject that has times.
Profile recorded_profile(const Subject& subject);

// The plan that the subject's recording shows of its Core ML calls, if it logs their ops.
std::optional<coreml::Record> coreml_record(const Subject& subject);

// Gives a table of Core ML's ops the time of the instruction that each is in.
void take_recorded_times(const Profile& recorded, Overview& overview, OpTable& table);

}  // namespace modelwhy
