#pragma once

#include "ir/graph.h"

namespace modelwhy::fit {

// Shortens a method's caches to `length` positions, with the masks and tables that go with them,
// and the tokens of one call. Returns how long the longest was, or 0 if it has none.
int64_t shorten_context(Graph& method, int64_t length);

// Closes the gaps that this leaves among the states that methods share.
void close_gaps_in_shared_states(Model& model);

}  // namespace modelwhy::fit
