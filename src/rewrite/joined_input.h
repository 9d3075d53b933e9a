#pragma once

#include <functional>

#include "rewrite/convolution.h"

namespace modelwhy::passes {

// The join along the channels that only this convolution reads, if it has one group.
const Op* join_before(const Rewriter& r, const Filtering& conv);

// The convolution as a sum, with a term for each part of that join. `emit` builds a term.
ValueId sum_over_parts(Rewriter& r, const Filtering& conv, const Op& join,
                       const std::function<ValueId(const Filtering&)>& emit);

}  // namespace modelwhy::passes
