#pragma once

#include <string>

#include "tasks/gauges.h"

// The text of a budget that today's model meets.
namespace modelwhy {

// `names_methods` is for a file that has several, even if only one is gauged.
std::string first_budget(Gauges& gauges, const ModelOptions& model, bool names_methods);

// `text` is that of `budget`. The finding is accepted wherever it occurs and is not accepted yet.
std::string budget_accepting(const budget::Acceptance& acceptance, const budget::Budget& budget,
                             std::string text, Gauges& gauges, bool names_methods);

}  // namespace modelwhy
