#pragma once

#include "cost/coreml/chip.h"
#include "tasks/explain.h"
#include "tasks/subject.h"

namespace modelwhy {

// For a Core ML model, its records, or both. Nothing is run.
coreml::Chip chip_for(const ModelOptions& options);

Explanation explain_coreml(Subject subject);
OpListing list_coreml_ops(Subject subject);

}  // namespace modelwhy
