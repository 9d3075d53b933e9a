#pragma once

#include <memory>
#include <vector>

#include "profile/recording.h"
#include "tasks/profile.h"
#include "traces/coreml/record.h"
#include "traces/executorch/etrecord.h"

namespace modelwhy {

// What the files of a command turn out to be.
struct GivenFiles {
  std::vector<std::string> models;
  std::vector<coreml::Record> records;
  std::shared_ptr<Recording> recording;  // at most one of these two
  std::vector<Profile> saved;            // one for each method, the main one first
  std::shared_ptr<const executorch::EtRecord> etrecord;
  std::vector<std::string> stack_paths;

  bool has_times() const { return recording || !saved.empty(); }
  const std::string& timed_path() const {
    return recording ? recording->path : saved.at(0).measurement.recorded_in;
  }
};

// Reads the evidence. It is told from models by content, so the order does not matter.
GivenFiles sort_files(const ModelOptions& options);

}  // namespace modelwhy
