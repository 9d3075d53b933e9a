#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/description.h"

// Rows for a spreadsheet. The columns are named as the fields of JSON, and are only added to.
namespace modelwhy {

std::string csv_cell(std::string_view raw);
std::string csv_number(std::optional<double> value);
std::string csv_line(const std::vector<std::string>& cells);

std::string ops_csv(const std::vector<Side>& methods);
std::string frames_csv(const StackProfile& profile);

}  // namespace modelwhy
