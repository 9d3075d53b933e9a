#pragma once

#include "tasks/fix.h"

namespace modelwhy {

struct CheckSubject {
  const Model& old_model;
  const Model& new_model;
  const ModelOptions& model_options;
  const FixOptions& options;
  const std::optional<Values>& example;  // the user's, for the method that model_options names
};

// Verifies the memory plan and compares the outputs and states of every method, times one, and
// records the results in `repair`. Throws CheckFailed unless all is within the tolerance.
void check_repair(const CheckSubject& subject, Repair& repair);

}  // namespace modelwhy
