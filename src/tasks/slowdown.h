#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "budget/budget.h"
#include "profile/ratio.h"
#include "tasks/open.h"

namespace modelwhy {

struct Slowdown {
  std::string baseline;
  double max_ratio = 1;
  double ratio = 1;  // the model's time over the baseline's
  Basis basis = Basis::Predicted;
  std::optional<Ratio> interval;  // these two for measured times
  std::optional<std::array<double, 2>> call_ms;
  bool passed = true;
  bool undecided = false;  // it has not passed, but only noise may be to blame
  std::vector<std::string> notes;
};

// A measured slowdown passes or fails only by more than its noise. Throws if the two cannot be
// compared.
Slowdown slowdown_against(const budget::Baseline& baseline, ModelOptions model);

}  // namespace modelwhy
