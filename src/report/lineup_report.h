#pragma once

#include "report/digest.h"
#include "report/page.h"
#include "tasks/lineup.h"

namespace modelwhy {

// Which model to ship, as far as the evidence goes.
std::string lineup_summary(const Lineup& lineup);

// Where the table's figures come from, a line for each kind.
std::vector<std::string> lineup_legend(const Lineup& lineup);
// A row for each model, with that as its caption.
Digest::Table lineup_table(const Lineup& lineup);
// What went wrong or was left out: for each model, and then for all.
std::vector<std::string> lineup_notes(const Lineup& lineup);

// "within", "OVER", "cannot tell" or "ERROR"
std::string budget_verdict(const LineupRow& row);
// The time that the JSON and the CSV lead with: that of the best ranking that the row is in.
const LineupTime* leading_time(const Lineup& lineup, size_t row);

void write_lineup(Page& page, const Lineup& lineup, const Terminal& terminal);
std::string lineup_json(const Lineup& lineup);
std::string lineup_csv(const Lineup& lineup);
Digest digest_of(const Lineup& lineup);

}  // namespace modelwhy
