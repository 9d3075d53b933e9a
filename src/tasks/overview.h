#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "profile/profile.h"
#include "tasks/input_size.h"

namespace modelwhy {

// What a report says of the file before anything else.
struct Overview {
  std::string path;
  std::string format;
  std::vector<std::string> delegates;
  uint64_t file_bytes = 0;
  std::string method;
  std::string signature;
  std::vector<std::string> methods;
  std::vector<std::string> remarks;
  std::vector<std::string> records;  // the paths of the evidence
  std::optional<DeviceTimes> device_times;
  std::vector<std::string> warnings;  // what was skipped in a damaged recording
  std::string unconfined;             // why the model ran without a sandbox, if it did
  std::optional<InputSize> size;      // if inputs are flexible; the signature has their bounds
};

Overview overview_of(const Model& model, const Graph& method);

}  // namespace modelwhy
