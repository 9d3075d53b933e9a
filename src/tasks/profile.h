#pragma once

#include "tasks/op_rows.h"
#include "tasks/open.h"
#include "tasks/overview.h"

namespace modelwhy {

struct Profile {
  Overview overview;
  Measurement measurement;
  OpTable ops;
};

// Fails, naming the file and the cause, if the method does not run here.
Measurement measure_method(const Model& model, const Graph& method, const Values& inputs,
                           const RunOptions& options);

Profile profile(const ModelOptions& options);

}  // namespace modelwhy
