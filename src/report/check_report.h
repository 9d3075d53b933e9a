#pragma once

#include "report/page.h"
#include "tasks/check.h"

namespace modelwhy {

void write_check(Page& page, const BudgetCheck& check);
std::string check_json(const BudgetCheck& check);

}  // namespace modelwhy
