#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/dataflow.h"

// Some layers have several forms, and which is fastest depends on the processor. A pass offers
// them, and takes the one that the plan names.
namespace modelwhy::passes {

struct ChoicePoint {
  OpId site = kNoOp;
  std::string layer;  // "convolution 3x3 [1,56,56,64] -> [1,56,56,64]"

  auto operator<=>(const ChoicePoint&) const =
      default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// The name of a form for each point of a method that does not stay as it is.
using Plan = std::map<ChoicePoint, std::string>;

struct Form {
  std::string name;
  int inexactness = 0;  // each step about triples the rounding error
};

struct Offer {
  ChoicePoint point;
  std::string_view pass;
  std::vector<Form> forms;
  Graph region;  // the ops that a form replaces, as a method. The last is at the point
};

}  // namespace modelwhy::passes
