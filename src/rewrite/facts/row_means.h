#pragma once

#include "rewrite/rewriter.h"

// Norms along the last axis, as the pass `means` spells them.
namespace modelwhy::passes {

// Whether the op takes the mean of each row off its first operand.
bool is_centring(const Rewriter& r, const Op& op);

}  // namespace modelwhy::passes
