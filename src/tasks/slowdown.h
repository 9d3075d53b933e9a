#pragma once

#include <optional>
#include <string>
#include <vector>

#include "budget/budget.h"
#include "profile/ratio.h"
#include "tasks/open.h"

namespace modelwhy {

// The model's time over the baseline's.
struct Slowdown : TimeChange {
  std::string method;  // empty for a workload
  double max_ratio = 1;
  bool passed = true;
  bool undecided = false;  // it has not passed, but only noise may be to blame
  std::vector<std::string> notes;

  bool has_failed() const { return !passed && !undecided; }
};

struct Slowdowns {
  std::vector<Slowdown> methods;   // worst first
  std::optional<Slowdown> total;   // of a workload that is given or recorded
  std::vector<std::string> notes;  // on the files

  // Null if the baseline lacks that method.
  const Slowdown* of(const std::string& method) const;
  bool is_undecided() const;
};

// A measured slowdown passes or fails only by more than its noise. Throws if the two cannot be
// compared.
Slowdowns slowdowns_against(const budget::Baseline& baseline,
                            const std::map<std::string, budget::MethodBudget>& methods,
                            ModelOptions model);

}  // namespace modelwhy
