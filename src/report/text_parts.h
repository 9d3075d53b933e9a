#pragma once

#include "report/page.h"
#include "tasks/op_rows.h"
#include "tasks/overview.h"

// What several text reports share.
namespace modelwhy {

void write_overview(Page& page, const Overview& overview, const std::string& label = "");
// Its warnings and remarks alone.
void write_remarks(Page& page, const Overview& overview);

// "f32[1,128,256], f32[128,128,3] -> f32[1,128,256]"
std::string shapes_of(const OpRow& row);
// The costliest `most` groups, a row for the others, and a row for the time in no op.
void write_groups(Page& page, const OpTable& table, const std::string& by, size_t most);

}  // namespace modelwhy
