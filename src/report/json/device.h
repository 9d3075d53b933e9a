#pragma once

#include "profile/device_report.h"
#include "report/json/parts.h"
#include "tasks/device.h"

namespace modelwhy {

Json json_of(const DeviceReport& device);
std::string device_check_json(const DeviceCheck& check);

}  // namespace modelwhy
