#pragma once

#include "budget/budget.h"
#include "tasks/open.h"

namespace modelwhy {

// One limit on accuracy, at the output of a method that is worst by it.
struct AccuracyResult {
  Measure measure = Measure::Snr;
  double bound = 0;
  std::string method;
  std::string output;
  std::optional<double>
      value;  // none if the output has NaNs or infinities that the reference lacks
  bool passed = true;
};

// Runs both models. Fails if they cannot be compared, or a limit applies to no output.
std::vector<AccuracyResult> hold_to_reference(const budget::Fidelity& fidelity, ModelOptions model);

}  // namespace modelwhy
