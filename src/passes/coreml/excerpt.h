#pragma once

#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {

// Whether the op is one that an excerpt may hold or lack: any but a weight.
bool is_step(const Op& op);

// A valid function with the ops at `places`, and any whose results they need that could not be
// passed in. It has no outputs if none of theirs can be returned.
Function excerpt_of(Function whole, const std::vector<size_t>& places);

// Gives it random numbers in place of its weights. Scalars, indices and inner blocks keep theirs.
void make_up_weights(Function& function);

}  // namespace modelwhy::coreml
