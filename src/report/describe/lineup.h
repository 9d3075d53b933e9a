#pragma once

#include "report/description.h"
#include "tasks/lineup.h"

namespace modelwhy {

// Which model to ship, as far as the evidence goes.
std::string lineup_summary(const Lineup& lineup);

// Where the table's figures come from, a line for each kind.
std::vector<std::string> lineup_legend(const Lineup& lineup);
// A row for each model.
Table lineup_table(const Lineup& lineup);
// What went wrong or was left out: for each model, and then for all.
std::vector<std::string> lineup_notes(const Lineup& lineup);

// "within", "OVER", "cannot tell" or "ERROR"
std::string budget_verdict(const LineupRow& row);
// The time that the JSON and the CSV lead with: that of the best ranking that the row is in.
const LineupTime* leading_time(const Lineup& lineup, size_t row);

}  // namespace modelwhy
