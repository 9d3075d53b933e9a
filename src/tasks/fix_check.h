#pragma once

#include "tasks/fix.h"

namespace modelwhy {

struct CheckSubject {
  const Model& old_model;
  const Model& new_model;
  const ModelOptions& model_options;
  const FixOptions& options;
  const Values& example;  // for the method that model_options names
};

// Compares the outputs of every method, times one, and records both in `repair`. Throws
// CheckFailed if any output is further off than the tolerance.
void check_repair(const CheckSubject& subject, Repair& repair);

}  // namespace modelwhy
