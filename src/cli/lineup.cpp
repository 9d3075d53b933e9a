#include "cli/lineup.h"

#include <algorithm>

#include "cli/flags.h"
#include "cli/terminal.h"
#include "tasks/input_files.h"

namespace modelwhy {
namespace {

// A model that was not read or checked comes first, since nothing is known of it.
ExitStatus worst_status_of(const Lineup& lineup) {
  const auto any_row = [&](auto test) { return std::ranges::any_of(lineup.rows, test); };
  if (any_row([](const LineupRow& row) { return !row.error.empty(); })) return kWrongCall;
  if (!lineup.is_check) return kSuccess;
  if (any_row([](const LineupRow& row) { return !row.check->passed && !row.check->undecided; }))
    return kCheckFailed;
  return any_row([](const LineupRow& row) { return row.check->undecided; }) ? kCannotTell
                                                                            : kSuccess;
}

}  // namespace

Flags TableCommand::table_flag() {
  return {
      {"--table", "", "Give the table of several models, however few there are", set(is_table_)}};
}

bool TableCommand::wants_table() const {
  return is_table_ || names_several_models(positionals_of(model_));
}

std::string TableCommand::run_table(const std::optional<CheckOptions>& check) {
  const FoundFiles found = find_models(positionals_of(model_), model_.data_paths);
  // In place of the folders, in which a report may well be written.
  ModelOptions others = model_;
  others.path.clear();
  others.more_paths.clear();
  files = input_files(others);
  for (const auto* group : {&found.models, &found.data, &found.evidence}) {
    for (const FoundFile& file : *group) files.push_back(file.path);
  }
  Inputs inputs(files);
  if (check) inputs.push_back(check->budget_path);
  reports_.only_tables();
  const Lineup lineup = reports_.of(inputs, [&] { return lineup_of(found, {model_, check}); });
  status_ = worst_status_of(lineup);
  for (const LineupRow& row : lineup.rows) {
    if (output_.is_json() && !row.error.empty()) warn(row.options.path + ": " + row.error);
  }
  return output_.of(lineup, lineup_json);
}

}  // namespace modelwhy
