#pragma once

#include "tasks/explain.h"
#include "tasks/subject.h"
#include "traces/coreml/mac_profile.h"

namespace modelwhy {

struct MacReport {
  // For each function: those that hang or fail first, and then the costliest. Its ops are as
  // planned in its first run, or predicted if that has no plan.
  Whole<OpListing> listing;
  std::vector<coreml::MacProfile> profiles;  // in the same order
};

MacReport profile_on_mac(const ModelOptions& options);

// The same for one function, as if that profile had been saved and given with the model.
coreml::Record record_on_mac(const Subject& subject);

}  // namespace modelwhy
