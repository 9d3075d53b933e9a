#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/coreml/device.h"
#include "profile/profile.h"

namespace modelwhy::coreml {

// What Core ML planned for one op. Each format gives only some of it.
struct RecordedOp {
  std::string type;  // without its op set
  std::string name;  // of its first output
  std::optional<Device> device;
  std::optional<DeviceSet> supported;
  PerDevice<std::optional<double>> estimate_ms;
  PerDevice<std::string> refusal;
  std::optional<double> time_ms;  // the estimate of the chosen backend
  std::optional<double> share;
};

struct MacProfile;

// A compute plan that was recorded on Apple hardware.
struct Record {
  std::string path;
  std::string format;  // "Core ML compute-plan log"
  uint64_t file_bytes = 0;
  std::vector<RecordedOp> ops;         // in program order, without `const`
  std::string function;                // the one that `ops` are of, if the format names it
  std::vector<std::string> functions;  // all that the file holds
  std::optional<DeviceSet> units;
  std::optional<DeviceTimes> times;
  bool holds_program = false;             // the file can be read as a model too
  std::shared_ptr<const MacProfile> mac;  // with several runs, of which choose_run() takes one
  std::optional<std::string> warning;
};

// Whether `path` is, by its contents, a record in one of the formats of this folder.
bool is_record(const std::string& path);

// `function` chooses among the functions of a record that has several; empty is the usual one.
Record read_record(const std::string& path, const std::string& function);

}  // namespace modelwhy::coreml
