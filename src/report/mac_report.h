#pragma once

#include <string>

#include "report/page.h"
#include "tasks/profile_on_mac.h"

namespace modelwhy {

void write_mac_profile(Page& page, const MacReport& report);

// traces/coreml/mac_profile.cpp reads this back.
std::string mac_profile_json(const MacReport& report);

}  // namespace modelwhy
