#pragma once

#include <optional>
#include <vector>

#include "coreml/program.h"
#include "profile/recording.h"
#include "tasks/profile.h"
#include "traces/coreml/record.h"
#include "traces/executorch/etrecord.h"

namespace modelwhy {

// What the files of `explain`, `ops` or one side of `compare` turn out to be.
struct Subject {
  std::optional<Model> pte;
  std::string method;  // of the .pte: the one asked for, or else the one that was recorded
  std::optional<coreml::Program> program;  // also for a .pte that calls Core ML
  std::vector<coreml::Record> records;
  std::optional<Recording> recording;  // at most one of these two
  std::optional<Profile> saved;
  std::optional<executorch::EtRecord> etrecord;
  std::vector<std::string> stack_paths;

  bool has_times() const { return recording || saved; }
};

// Tells the model from the records by content, so their order does not matter.
Subject open_subject(const ModelOptions& options);

// The program again, with each flexible input at its largest shape. Nothing if none can grow.
std::optional<coreml::Program> at_largest_shapes(const Subject& subject,
                                                 const ModelOptions& options);

}  // namespace modelwhy
