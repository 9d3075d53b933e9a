#pragma once

#include <string>

#include "budget/budget.h"

namespace modelwhy::budget {

// A limit that a model with this value meets, with some room for change.
Limit limit_around(const MetricDoc& doc, double value);

// The same for what an accepted finding costs.
Costs caps_around(Costs costs);
// As the file spells it.
std::string cost_text(Cost cost, double value);

// A commented file of its limits, calls, shapes and acceptances, which fails on findings to act on.
std::string first_budget_text(const Budget& budget);

// Only appends, so that the user's comments and layout stay.
std::string with_acceptance(std::string text, const Acceptance& acceptance);

}  // namespace modelwhy::budget
