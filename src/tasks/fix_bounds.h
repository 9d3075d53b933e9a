#pragma once

#include "tasks/fix.h"

namespace modelwhy {

// Applies --max-shape and --max-context to the graphs of a model, whose file stays the old one. So
// the check makes only calls that are within the new bounds, and compares them with that file.
std::vector<Repair::Bound> lower_bounds(Model& model, const ModelOptions& model_options,
                                        const FixOptions& options);

}  // namespace modelwhy
