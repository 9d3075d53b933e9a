#pragma once

#include "tasks/op_rows.h"
#include "tasks/overview.h"
#include "traces/executorch/etrecord.h"

// Gives the rows of a table their module.
namespace modelwhy {

struct Subject;

// By the blocks that repeat in it: "block1.0" is the first instance of the first such block.
void name_repeats(OpTable& table);

// By the subject's ETRecord, with source lines, or else as above.
void name_modules(const Subject& subject, Overview& overview, OpTable& table);

// The method of the ETRecord that the rows of a recording fit, or "" unless there is just one.
std::string only_method_like(const executorch::EtRecord& record, const OpTable& table);

}  // namespace modelwhy
