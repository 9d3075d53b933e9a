#pragma once

#include <optional>
#include <vector>

#include "cost/coreml/chip.h"

namespace modelwhy::coreml {

// An op's estimate on each device that may run it. At least one may.
using Choices = PerDevice<std::optional<double>>;

// The devices that give the least sum of estimates and charges along the order of the ops, which
// is how Core ML's planner chooses. On a tie an op stays with the one before it.
std::vector<Device> cheapest_assignment(const std::vector<Choices>& ops, const Charges& charges);

// What the planner charges for the launches and changes in `devices`.
double charges_ms(const std::vector<Device>& devices, const Charges& charges);

}  // namespace modelwhy::coreml
