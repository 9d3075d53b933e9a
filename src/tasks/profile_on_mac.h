#pragma once

#include "tasks/explain.h"
#include "traces/coreml/mac_profile.h"

namespace modelwhy {

struct MacReport {
  coreml::MacProfile profile;
  std::string summary;
  OpListing listing;  // as planned in the first run; predicted if that has no plan
};

MacReport profile_on_mac(const ModelOptions& options);

}  // namespace modelwhy
