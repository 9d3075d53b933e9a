#pragma once

#include "cost/coreml/plan.h"
#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {

// What the placement model predicts of a function that is being repaired.
struct Price {
  double ms = 0;  // with the planner's charges
  double flops = 0;
  size_t switches = 0;  // of device, between the first heavy op and the last
  // The ops in that stretch that the Neural Engine refuses, by their first outputs.
  std::map<ValueId, Refusal> refused;

  bool beats(const Price& other) const;
};

Stage stage_of(const Function& function);
Price price_of(const Function& function, const Chip& chip, const DeviceSet& units);

}  // namespace modelwhy::coreml
