#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace modelwhy {

// Cores of one kind and about one speed.
struct Cluster {
  std::string core;  // "Cortex-A715"; empty if it is not known
  size_t count = 0;
  double max_mhz = 0;     // 0 if it is not known
  std::vector<int> cpus;  // as Linux numbers them
};

// How a device fared while it was timed.
struct Conditions {
  std::optional<std::array<double, 2>> clock_mhz;  // of the fastest core: 10th and 90th percentile
  std::optional<std::array<double, 2>> celsius;    // of the hottest sensor: at first, and at most
  double paused_s = 0;
  double throttled_share = 0;       // of the timed work
  std::vector<std::string> doubts;  // why its times cannot be trusted
};

// Takes the name of a device, or nothing.
inline std::string on_machine(const std::string& name) {
  return name.empty() ? "on this machine" : "on " + name;
}

// What a report says of the device that a command ran on. It holds no address and no serial number,
// since reports go into public issues.
struct DeviceReport {
  std::string name;  // "Google Pixel 8 (Tensor G3)"
  std::string system;
  std::string platform;               // of the runner: "linux-aarch64"
  std::vector<Cluster> clusters;      // the fastest first
  std::vector<std::string> features;  // those that choose XNNPACK's kernels
  bool is_on_big_cores = false;
  bool caches_weights = false;  // as ExecuTorch's build for it does
  bool has_run = false;
  uint64_t sent_runner_bytes = 0;
  uint64_t sent_model_bytes = 0;
  Conditions conditions;
};

}  // namespace modelwhy
