#pragma once

#include "llm/builder.h"
#include "llm/cached_attention.h"

// Methods that read a prompt in one call. These throw passes::Declined.
namespace modelwhy::llm {

// A one-token decoder whose attentions were raised, taking up to so many tokens from its position
// on. It gives what the last of them would have.
Graph widened(const Graph& old, const analysis::Decoder& decoder,
              const std::map<ValueId, CachedAttention>& attentions, int64_t tokens,
              const passes::Options& options);

// A step of a recurrence, taking exactly so many tokens. It gives what the last of them would have.
Graph chunked(const Graph& old, const analysis::Recurrence& recurrence, int64_t tokens,
              const passes::Options& options);

}  // namespace modelwhy::llm
