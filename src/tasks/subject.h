#pragma once

#include <optional>
#include <vector>

#include "coreml/program.h"
#include "tasks/open.h"
#include "traces/coreml/record.h"

namespace modelwhy {

// What the files of `explain`, `ops` or one side of `compare` turn out to be.
struct Subject {
  std::optional<Model> pte;
  std::optional<coreml::Program> program;  // also for a .pte that calls Core ML
  std::vector<coreml::Record> records;
};

// Tells the model from the records by content, so their order does not matter.
Subject open_subject(const ModelOptions& options);

// The program again, with each flexible input at its largest shape. Nothing if none can grow.
std::optional<coreml::Program> at_largest_shapes(const Subject& subject,
                                                 const ModelOptions& options);

}  // namespace modelwhy
