#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/runner.h"
#include "target/target.h"

namespace modelwhy {

// What `device` and `profile --save-target` found, beyond what any report says of a device.
struct DeviceCheck {
  // One small model, run there and here.
  struct Test {
    std::string name;
    double error = 0;
    double tolerance = 0;
    std::string problem;  // if it did not run

    bool has_passed() const { return problem.empty() && error <= tolerance; }
  };

  std::string machine;
  std::optional<uint64_t> kept_bytes;
  std::optional<uint64_t> freed_bytes;
  std::string unconfined;
  std::vector<Test> tests;
  std::optional<Target> target;
  std::string target_path;
  std::string coreml;  // on a Mac that was tested: its coremltools, or why it has none

  bool has_passed() const;
};

// The options must have a device.
DeviceCheck look_at_device(const RunOptions& run, bool runs_tests);
DeviceCheck clear_device_at(const std::string& address, double timeout_s);

// Measures the rates of the device, or of this machine, and writes them for --target.
DeviceCheck save_target(const RunOptions& run, const std::string& path);

}  // namespace modelwhy
