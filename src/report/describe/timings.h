#pragma once

#include "cost/roofline.h"
#include "profile/wall.h"
#include "report/description.h"
#include "tasks/op_rows.h"
#include "tasks/overview.h"

// What a report says of one method's calls and ops.
namespace modelwhy {

// "f32[1,128,256], f32[128,128,3] -> f32[1,128,256]"
std::string shapes_of(const OpRow& row);
// "8.3x", "120x"
std::string format_times(double ratio);

// The costliest `most` groups, a row for the others, and rows for the time in no op.
Table groups_table(const OpTable& ops, const std::string& by, size_t most);
// "54% of each call goes to 37 linear ops (predicted)."
std::string costliest_type_in(const OpTable& ops);

// "Measured on this machine, 2 threads", or "Recorded in phone.etdump"
std::string origin_of(const Measurement& measured);
// The method's times and where they come from, and its ops for a page to draw.
void add_method(Description& description, const Overview& overview, const OpTable& ops,
                const Measurement* measured);
// Time by type and by device.
void add_totals(Blocks& blocks, const OpTable& ops, size_t most, Forms forms);

// How far a call is from what the machine could do.
void add_roofline(Blocks& blocks, const Measurement& measured, const Roofline& roofline);
void add_wall(Blocks& blocks, const Wall& wall, Basis basis);

// For Core ML: where the placement comes from, and the size of the work.
void add_planning(Blocks& blocks, const Overview& overview, const OpTable& ops);
// For Core ML: the changes of device, and what the Neural Engine refuses.
void add_plan_lists(Blocks& blocks, const OpTable& ops);

constexpr size_t kMostChartRows = 8;
constexpr size_t kMostTableRows = 12;

}  // namespace modelwhy
