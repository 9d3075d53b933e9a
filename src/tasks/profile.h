#pragma once

#include "cost/roofline.h"
#include "rules/finding.h"
#include "tasks/op_rows.h"
#include "tasks/open.h"
#include "tasks/overview.h"

namespace modelwhy {

struct Profile {
  Overview overview;
  Measurement measurement;
  OpTable ops;
  std::optional<Roofline> roofline;
  std::vector<Finding> findings;  // of the run, not of the model
};

// The options with the runner chosen: the bundled one has no custom ops.
RunOptions run_options_for(const Graph& method, const ModelOptions& options);

// Fails, naming the file and the cause, if the method does not run here.
Profile profile_method(const Model& model, const Graph& method, const Values& inputs,
                       const ModelOptions& options);

Profile profile(const ModelOptions& options);

}  // namespace modelwhy
