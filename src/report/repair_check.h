#pragma once

#include <string>
#include <vector>

#include "report/json_parts.h"
#include "tasks/check_report.h"

// The part of a repair's reports that is about its check.
namespace modelwhy {

// "largest error 1.2e-06, over 9 calls (limit 1e-04)"
std::string check_summary(const CheckReport& check);

std::vector<std::string> check_notes(const CheckReport& check);

// Fields of the repair's own object, but for the notes.
Json check_fields(const CheckReport& check);

}  // namespace modelwhy
