#pragma once

#include <optional>
#include <string>
#include <vector>

#include "budget/budget.h"
#include "tasks/fidelity.h"
#include "tasks/gauges.h"
#include "tasks/slowdown.h"

namespace modelwhy {

struct CheckOptions {
  std::string budget_path;
  bool init = false;                             // write the budget first, from the model
  bool force = false;                            // even over a file
  std::optional<budget::Acceptance> acceptance;  // to add to the budget first
};

struct LimitResult {
  budget::Limit limit;
  double value = 0;
  std::optional<Basis> basis;
  bool passed = true;
  Site site;
  bool undecided = false;  // it has not passed, on a device that was throttled
};

struct Ruling {
  Finding finding;
  Site site;
  bool passed = true;
  std::string reason;    // if the finding is accepted
  std::string outgrown;  // how it has passed a cap of that acceptance, if it has
};

struct BudgetCheck {
  budget::Budget budget;
  bool wrote_budget = false;
  Whole<Explanation> explanation;      // of the methods that were checked
  std::vector<std::string> unguarded;  // the file's other methods
  std::vector<LimitResult> limits;
  std::vector<Ruling> rulings;  // one for each finding
  std::vector<budget::Acceptance> unused_acceptances;
  Slowdowns slowdowns;
  std::vector<AccuracyResult> accuracy;
  std::vector<std::string> notes;

  bool passed = true;
  bool undecided = false;  // nothing failed, but the timings were too noisy to pass
  std::string summary;

  // Whether nothing of that method failed, or could not be told.
  bool has_passed(size_t method) const;
  // The places of the methods: those that did not pass, and then the others, each worst first.
  std::vector<size_t> order() const;
};

// Only a baseline or limits on accuracy make it run the model. Fails if the budget asks what cannot
// be known.
BudgetCheck check_budget(ModelOptions model, const CheckOptions& options);

}  // namespace modelwhy
