#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tasks/open.h"
#include "tasks/verification.h"
#include "verify/verdict.h"

namespace modelwhy {

// One method of both files, in a form that runs here.
struct Timeable {
  std::string method;
  MethodFile old_program;
  MethodFile new_program;
  Values inputs;
  Values largest_inputs;
  RunOptions run;
  bool is_whole = true;  // false: only the segments between ops that cannot run here
};

// Checks repairs of one .pte, whose results it keeps from one run to the next. The old model must
// outlive it.
class RepairVerifier {
 public:
  // Fails if the user's inputs fit no method, or not the one that `model_options` names.
  RepairVerifier(const Model& old_model, const ModelOptions& model_options,
                 const Tolerances& options);
  ~RepairVerifier();

  // Verifies the memory plan, and compares the outputs and states of every method. Throws
  // CheckFailed unless all is within the limits, or Uncheckable. `new_model` must have been read
  // from its path. A lossy model must only take every call, and give outputs of the same shapes.
  Verification run(const Model& new_model, bool is_lossy = false);

  // Of the first call that the old method takes, without the ops that cannot run here, if it takes
  // any.
  std::optional<Values> inputs_of(size_t method);

  // For each method, in order, of the model that passed the last run.
  const std::vector<Timeable>& timeable() const { return timeable_; }

 private:
  class Method;

  void check_with_weight_cache();

  const Model& old_model_;
  ModelOptions model_options_;
  Tolerances options_;
  std::vector<std::unique_ptr<Method>> methods_;
  std::vector<Timeable> timeable_;
};

}  // namespace modelwhy
