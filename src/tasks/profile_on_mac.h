#pragma once

#include <functional>

#include "tasks/explain.h"
#include "traces/coreml/mac_profile.h"

namespace modelwhy {

struct MacReport {
  coreml::MacProfile profile;
  std::string summary;
  OpListing listing;  // as planned in the first run; predicted if that has no plan
};

// `progress` is told of each step as it begins.
MacReport profile_on_mac(const ModelOptions& options,
                         const std::function<void(const std::string&)>& progress);

}  // namespace modelwhy
