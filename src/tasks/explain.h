#pragma once

#include <optional>

#include "cost/roofline.h"
#include "rules/finding.h"
#include "tasks/op_rows.h"
#include "tasks/open.h"
#include "tasks/whole.h"

namespace modelwhy {

struct Explanation {
  Overview overview;
  std::optional<Measurement> measurement;
  std::string not_run;  // why there is no measurement, if one was tried
  OpTable ops;
  std::string summary;
  std::vector<Finding> findings;
  std::optional<Roofline> roofline;
  std::optional<Wall> wall;  // of the whole workload
  bool is_without_model = false;
};

// With `may_run`, times that no evidence gives are measured, if the model runs here, and with
// `needs_sandbox` only if it is confined. Otherwise they are predicted.
Whole<Explanation> explain(const ModelOptions& options, bool may_run, bool needs_sandbox = true);

struct OpListing {
  Overview overview;
  OpTable ops;
  std::optional<Measurement> measurement;
};

Whole<OpListing> list_ops(const ModelOptions& options);

}  // namespace modelwhy
