#pragma once

#include "profile/recording.h"
#include "tasks/op_rows.h"

// Rows for what a recording shows and no model does.
namespace modelwhy {

// A row for each kernel and each event inside a delegate. `times` gets the same, by row.
OpTable step_table(const Route& route, OpTimes& times);

// Lists the events of each delegate whose contents are not read, after its row. That row keeps
// only the time that is in none of them.
void add_inner_rows(const Route& route, OpTable& table);

// A graph with an op for each row, and no values.
Graph sketch_of(const OpTable& table);

}  // namespace modelwhy
