#pragma once

#include "cost/coreml/plan.h"
#include "traces/coreml/record.h"

namespace modelwhy::coreml {

// A program of the recorded ops, without tensors, for a record that comes without its model.
Program program_of(const Record& record);

// The plan of program_of(record).
Plan plan_of(const Program& program, const Record& record, const Chip& chip);

// Replaces predicted values by recorded ones, and notes where they differ. Fails if the record is
// of another model.
void apply_record(const Record& record, Program& program, Plan& plan);

}  // namespace modelwhy::coreml
