#pragma once

#include <string_view>
#include <vector>

#include "base/csv.h"

// Finds the Inspector's table in a text, and cuts it into cells.
namespace modelwhy::executorch {

constexpr std::string_view kEventNameColumn = "event_name";

// From the start of the header's line; empty if there is none.
std::string_view inspector_table_in(std::string_view text);

// The header, then the rows in the Inspector's own order.
std::vector<CsvRow> inspector_cells_in(std::string_view table);

}  // namespace modelwhy::executorch
