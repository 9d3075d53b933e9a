#pragma once

#include "rewrite/pass_info.h"

// These give a method dynamic sizes, which few passes follow, so src/llm/ applies them after all
// others.
namespace modelwhy::passes {

constexpr PassInfo kFilledCache = {"filled-cache",
                                   "attentions that read only the filled part of their cache",
                                   Phase::Simplify, Exactness::Rounding, "unfused-attention"};
constexpr PassInfo kPrefill = {"prefill", "methods that read a prompt in one call", Phase::Simplify,
                               Exactness::Rounding, "one-token-prefill"};

}  // namespace modelwhy::passes
