#pragma once

#include "profile/device_report.h"
#include "report/description.h"
#include "tasks/device.h"

namespace modelwhy {

Description describe(const DeviceCheck& check);

// Names the device among the sources of any result, and puts a doubt before its verdict.
void add_device(Description& description, const DeviceReport& device);

// Empty if its times can be trusted.
std::string doubt_of(const DeviceReport& device);

}  // namespace modelwhy
