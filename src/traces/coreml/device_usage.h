#pragma once

#include "formats/coreml/read/json.h"
#include "traces/coreml/record.h"

namespace modelwhy::coreml {

// coremltools writes a device as {"cpu": {}}, and Xcode as {"deviceType": {"cpu": {}}}.
inline Device device_in(const Json& device) {
  const Json& type = device.contains("deviceType") ? device["deviceType"] : device;
  if (type.contains("neuralEngine")) return Device::Ane;
  if (type.contains("gpu")) return Device::Gpu;
  if (!type.contains("cpu")) fail("a device is not cpu, gpu or neuralEngine");
  return Device::Cpu;
}

inline void read_device_usage(const Json& entry, RecordedOp& op) {
  const Json usage = entry.value("deviceUsage", Json());
  if (usage.is_null()) return;
  op.device = device_in(usage.at("preferred"));
  DeviceSet supported;
  for (const Json& device : usage.at("supported")) supported[device_in(device)] = true;
  op.supported = supported;
}

}  // namespace modelwhy::coreml
