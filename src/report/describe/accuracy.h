#pragma once

#include "evaluate/accuracy.h"
#include "report/description.h"

namespace modelwhy {

// A row for each output, and a column for each measure that one has.
Table table_of_accuracy(const std::vector<Accuracy>& outputs);

// "signal to noise at least 30.0 dB and KL divergence at most 0.01"
std::string limits_in_words(const Measures& limits);

}  // namespace modelwhy
