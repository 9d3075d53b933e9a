#pragma once

#include "report/description.h"
#include "tasks/fix.h"

namespace modelwhy {

Table table_of_bands(const Repair& repair);
// On --max-memory, --max-shape and --max-context.
std::vector<std::string> notes_on_memory(const Repair& repair);

}  // namespace modelwhy
