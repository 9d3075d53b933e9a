#pragma once

#include <climits>
#include <map>

#include "tune/trial.h"

namespace modelwhy::tune {

// What the forms of a method may add, together.
struct Room {
  int64_t file_bytes = 0;
  int64_t memory_bytes = 0;
  int inexactness = INT_MAX;  // of any one

  bool admits(const Trial& trial) const;
};

using Selection = std::map<passes::ChoicePoint, const Trial*>;

// The bytes go where they save the most time. A layer is timed with its weights in the cache, so
// `ms_per_byte` is what each further byte of them costs in the whole model.
Selection select(const std::vector<Trial>& trials, const Room& room, double ms_per_byte);

// For each form that saves more memory while it runs than it holds: all layers where it does.
std::vector<Selection> lean_selections(const std::vector<Trial>& trials);

passes::Plan plan_of(const Selection& selection);

}  // namespace modelwhy::tune
