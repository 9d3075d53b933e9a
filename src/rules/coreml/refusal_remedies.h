#pragma once

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {

// Adds to `sign` the forms that the Neural Engine accepts in place of the costliest of `ops`.
void add_accepted_forms(const Context& context, std::vector<OpId> ops, Sign& sign);

// For "lstm", "gru" or "rnn".
std::string_view spelled_out_code(std::string_view type);

}  // namespace modelwhy::coreml
