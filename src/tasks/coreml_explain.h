#pragma once

#include "cost/coreml/chip.h"
#include "tasks/explain.h"
#include "tasks/subject.h"

namespace modelwhy {

coreml::Chip chip_for(const ModelOptions& options);

// For a Core ML model, its records, or both. Core ML is not run.
Explanation explain_coreml(Subject subject);
OpListing list_coreml_ops(Subject subject);

}  // namespace modelwhy
