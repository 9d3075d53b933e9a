#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/check.h"
#include "tasks/explain.h"
#include "tasks/lineup_files.h"
#include "tasks/outputs.h"

// Several models in one table, to choose among.
namespace modelwhy {

// Times can be held against each other only on one of these.
struct TimeScale {
  std::string title;  // "timed here", "recorded", "M4 estimate"

  Basis basis = Basis::Predicted;
  std::string meaning;  // a clause on where its times come from

  bool operator==(const TimeScale&) const = default;
};

constexpr std::string_view kTimedHere = "timed here";
constexpr std::string_view kTimedOnDevice = "timed on the device";
constexpr bool is_timed_now(std::string_view title) {
  return title == kTimedHere || title == kTimedOnDevice;
}
constexpr std::string_view kRecorded = "recorded";

struct LineupTime {
  TimeScale scale;
  double ms = 0;      // of the row's calls
  double low_ms = 0;  // a time of another row that reaches between these two is no different
  double high_ms = 0;
};

struct LineupRow {
  std::string name;
  ModelOptions options;  // with the .ptd files and the evidence that are its own
  std::string error;     // why it was not read or checked
  std::vector<std::string> notes;

  std::optional<Whole<Explanation>> explanation;
  std::optional<BudgetCheck> check;

  std::optional<uint64_t> file_bytes;  // with its .ptd files
  bool lacks_weights = false;
  std::optional<int64_t> memory_bytes;  // predicted, with every method loaded
  bool has_closed_backend = false;      // whose memory is not counted
  std::string device;
  std::optional<double> device_share;
  std::string executorch;  // the oldest release of each, if it needs one
  std::string ios;
  std::map<std::string, Ints> input_sizes;  // by method, the sorted counts of elements

  Workload workload;
  std::vector<LineupTime> times;
  std::optional<OutputChange> outputs;  // from those of the reference

  bool calls_coreml() const;
  // Its gravest cause, with the method if it has several. The finding is null if there is none.
  std::pair<const Finding*, std::string> worst_finding() const;
};

// Rows that did like work on one scale, fastest first.
struct Ranking {
  TimeScale scale;
  std::vector<std::pair<size_t, LineupTime>> rows;
  size_t tied = 1;  // how many of the first cannot be told apart
};

struct Lineup {
  std::vector<LineupRow> rows;
  std::vector<std::string> notes;
  std::optional<size_t> reference;  // the first row that gave outputs
  bool was_given_inputs = false;
  bool is_check = false;

  // These leave out what is over budget.
  std::vector<Ranking> rankings;  // the best evidence first
  std::optional<size_t> smallest;
  bool has_like_work = true;  // false: inputs or calls differ among the rows
};

struct LineupOptions {
  ModelOptions model;  // for all; its paths are not looked at
  std::optional<CheckOptions> check;
};

// A model that cannot be read or run is a row that says so.
Lineup lineup_of(const FoundFiles& files, const LineupOptions& options);

}  // namespace modelwhy
