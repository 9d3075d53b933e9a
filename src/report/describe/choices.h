#pragma once

#include "report/describe/describe.h"

namespace modelwhy {

// A row for each kind of layer that was given another form.
Table table_of_choices(const Repair& repair);

// Who chose, what the forms gained and cost, and what kept others out.
std::vector<std::string> notes_on_choices(const Repair& repair);

}  // namespace modelwhy
