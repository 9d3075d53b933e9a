#pragma once

#include "tasks/explain.h"

// The sentence that an explanation opens with.
namespace modelwhy {

// For a method of ExecuTorch.
std::string summary_of(const Explanation& method);
// For methods that have their own summaries.
std::string summary_of(const Whole<Explanation>& whole);

}  // namespace modelwhy
