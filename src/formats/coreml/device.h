#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace modelwhy::coreml {

enum class Device : uint8_t { Ane, Gpu, Cpu };

constexpr std::array<Device, 3> kDevices = {Device::Ane, Device::Gpu, Device::Cpu};

template <typename T>
struct PerDevice {
  std::array<T, kDevices.size()> items{};

  constexpr T& operator[](Device device) { return items[static_cast<size_t>(device)]; }
  constexpr const T& operator[](Device device) const { return items[static_cast<size_t>(device)]; }
  bool operator==(const PerDevice&) const = default;
};

using DeviceSet = PerDevice<bool>;
constexpr DeviceSet kAllDevices = {{true, true, true}};

constexpr std::string_view id_of(Device device) {
  return PerDevice<std::string_view>{{"ane", "gpu", "cpu"}}[device];
}

constexpr std::string_view title_of(Device device) {
  return PerDevice<std::string_view>{{"Neural Engine", "GPU", "CPU"}}[device];
}

// Reads the spellings of --compute-units and of ExecuTorch's compile specs.
constexpr std::optional<DeviceSet> compute_units(std::string_view name) {
  if (name == "all") return kAllDevices;
  if (name == "cpu-ane" || name == "cpu_and_ne") return DeviceSet{{true, false, true}};
  if (name == "cpu-gpu" || name == "cpu_and_gpu") return DeviceSet{{false, true, true}};
  if (name == "cpu" || name == "cpu_only") return DeviceSet{{false, false, true}};
  return std::nullopt;
}

}  // namespace modelwhy::coreml
