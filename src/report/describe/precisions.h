#pragma once

#include "report/description.h"
#include "tasks/precisions.h"

namespace modelwhy {

// The end of the verdict of a lossy repair, from its comma or stop on.
std::string accuracy_clause(const Precisions& precisions);

// The accuracy, what it was judged on, and the layers that do the most harm.
void add_precisions(Blocks& blocks, const Precisions& precisions);

}  // namespace modelwhy
