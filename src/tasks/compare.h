#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "profile/ratio.h"
#include "tasks/explain.h"
#include "tasks/op_changes.h"

namespace modelwhy {

// The ops of one type, or on one device, in each of two models.
struct ComparisonRow {
  std::string name;
  OpGroup before;
  OpGroup after;
  size_t same = 0;  // how many have a twin in the other model: equal in type, result size and flops
};

struct Comparison {
  Explanation before;
  Explanation after;
  std::string summary;
  std::vector<std::string> notes;

  std::optional<double> ratio;  // the second's time over the first's
  Basis basis = Basis::Predicted;
  std::optional<bool> significant;  // known for measured times, and for equal structures
  std::optional<Ratio> interval;    // these two for measured times
  std::optional<std::array<double, 2>> call_ms;

  ComparisonRow total;
  std::vector<ComparisonRow> types;  // by size of change
  std::vector<ComparisonRow> devices;
  std::vector<OpChange> ops;  // where both sides have measured ops
  size_t moved = 0;           // twins that run on different devices

  std::vector<Finding> gained;  // their ops are those of `after`
  std::vector<Finding> lost;
  std::vector<Finding> kept;
};

// By structure, so that names, order and format do not matter. Two models that run here are
// also timed in turns, unless `may_run` is off.
Comparison compare(const ModelOptions& before, const ModelOptions& after);

}  // namespace modelwhy
