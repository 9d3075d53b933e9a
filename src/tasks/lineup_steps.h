#pragma once

#include <functional>

#include "tasks/lineup.h"

// The steps of lineup_of(), in their order.
namespace modelwhy {

// Gives each row its .ptd files and its evidence. What has no owner goes into the notes.
void give_out_files(const FoundFiles& files, Lineup& lineup);

// Fills in what the files of an explained row tell.
void describe_row(LineupRow& row);

void time_rows(Lineup& lineup, bool may_run);
void rank_rows(Lineup& lineup);

// The message of what `work` throws, without `path` before it, or "". An interrupt passes.
std::string failure_of(const std::string& path, const std::function<void()>& work);

// In parallel, and with no more of them open than the memory allows.
void for_rows(const std::string& task, const std::vector<LineupRow*>& rows,
              const std::function<void(LineupRow&)>& work);
std::vector<LineupRow*> rows_where(Lineup& lineup,
                                   const std::function<bool(const LineupRow&)>& test);

}  // namespace modelwhy
