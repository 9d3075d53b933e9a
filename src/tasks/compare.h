#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/explain.h"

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

  ComparisonRow total;
  std::vector<ComparisonRow> types;  // by size of change
  std::vector<ComparisonRow> devices;
  size_t moved = 0;  // twins that run on different devices

  std::vector<Finding> gained;  // their ops are those of `after`
  std::vector<Finding> lost;
  std::vector<Finding> kept;
};

// By structure, so that names, order and format do not matter. Nothing is run.
Comparison compare(const ModelOptions& before, const ModelOptions& after);

}  // namespace modelwhy
