#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "traces/coreml/record.h"

// What `profile` measures of a Core ML model on a Mac.
namespace modelwhy::coreml {

enum class MacStep : uint8_t { Compile, FirstLoad, CachedLoad, Predict, Plan };

// As saved profiles spell them.
constexpr std::array<std::string_view, 5> kStepIds = {"compile", "first-load", "cached-load",
                                                      "predict", "plan"};

// A step that did not end well.
struct Problem {
  MacStep step = MacStep::Compile;
  bool timed_out = false;
  std::string message;  // of a failure
};

// The steps under one setting of the compute units. A problem before Predict ends them.
struct MacRun {
  std::string units;  // "cpu-ane"
  DeviceTimes times;
  std::optional<double> first_call_ms;
  size_t calls = 0;
  std::vector<Problem> problems;
  std::vector<RecordedOp> ops;  // empty without a plan
};

struct MacProfile {
  std::string machine;  // "Apple M4, macOS 15.3"
  std::string coremltools;
  double timeout_s = 0;
  std::string function;
  std::vector<MacRun> runs;  // never empty

  // Empty `units` gives the first run. Fails if that setting was not measured.
  const MacRun& run_with(const std::string& units) const;
};

// A list of {type, name, device, supported, share}, as the runner sends it and a profile saves it.
std::vector<RecordedOp> planned_ops_in(const nlohmann::json& list);

// Makes a record of a profile stand for its run with `units`. Other records are left as they are.
void choose_run(Record& record, const std::string& units);

}  // namespace modelwhy::coreml
