#pragma once

#include "report/page.h"
#include "tasks/op_rows.h"
#include "tasks/overview.h"

// The parts of a text report that only Core ML has.
namespace modelwhy {

// Where the placement comes from, and the size of the work. Only the first function of a report
// says what a prediction rests on.
void write_planning(Page& page, const Overview& overview, const OpTable& ops,
                    const Planning& planning, bool is_first = true);

// Totals by type, the changes of device, and the refusals.
void write_plan_totals(Page& page, const OpTable& ops, const Planning& planning);

}  // namespace modelwhy
