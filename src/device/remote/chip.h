#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/device_report.h"

namespace modelwhy {

// What a device says of itself.
struct Chip {
  std::string uname;     // "Linux aarch64"
  std::string platform;  // the folder of its runner; empty if there is none
  std::string model;     // of the device
  std::string processor;
  std::string system;
  bool is_android = false;
  std::vector<Cluster> clusters;  // the fastest first
  std::vector<std::string> features;
  std::map<std::string, std::string> thermal_types;  // by the folder of a sensor or a cooler

  // Takes lines like "NAME: VALUE", from /proc/cpuinfo, sysfs, getprop and sysctl.
  static Chip of(const std::vector<std::string>& facts);

  std::string name() const;
  bool is_mac() const { return platform.starts_with("macos"); }
  size_t cores() const;
  // All but the slowest cluster, if there are several.
  std::vector<int> big_cpus() const;
};

}  // namespace modelwhy
