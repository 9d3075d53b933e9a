#pragma once

#include <string>
#include <vector>

#include "device/generation.h"
#include "profile/ratio.h"
#include "tasks/explain.h"
#include "tasks/op_changes.h"

namespace modelwhy {

// It computes and copies nothing, like a method that returns a size.
bool is_bookkeeping(const OpTable& ops);

// The ops of one type, or on one device, in each of two models.
struct ComparisonRow {
  std::string name;
  OpGroup before;
  OpGroup after;
  size_t same = 0;  // how many have a twin in the other model: equal in type, result size and flops
};

// One method of each of two models.
struct Comparison : TimeChange {
  Explanation before;
  Explanation after;
  std::string summary;
  std::vector<std::string> notes;
  bool has_few_calls = false;  // in a recording, to tell a change from noise

  std::vector<Generation> generation;  // of both, if they are language models that ran here

  ComparisonRow total;
  std::vector<ComparisonRow> types;  // by size of change
  std::vector<ComparisonRow> devices;
  std::vector<OpChange> ops;  // where both sides have measured ops
  size_t moved = 0;           // twins that run on different devices

  std::vector<Finding> gained;  // their ops are those of `after`
  std::vector<Finding> lost;
  std::vector<Finding> kept;

  bool is_idle() const { return is_bookkeeping(before.ops) && is_bookkeeping(after.ops); }
};

// By structure, so that names, order and format do not matter. `in_turns` is their timing, if both
// were run here.
Comparison compare_methods(Explanation before, Explanation after,
                           const std::optional<TimeChange>& in_turns);

// A backend that the model calls and whose times can only be guessed, unless its calls were timed.
std::optional<std::string> uncosted_backend(const OpTable& ops);

}  // namespace modelwhy
