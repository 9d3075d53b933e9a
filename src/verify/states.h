#pragma once

#include <optional>

#include "ir/graph.h"

namespace modelwhy {

// The method, returning after its own outputs the states that it writes. A wrong state then shows
// at once, even if only a much later call or another method would read it. The states that methods
// share are passed in as well. Nothing if there is no state of either kind.
std::optional<Graph> with_states_exposed(Graph method);

}  // namespace modelwhy
