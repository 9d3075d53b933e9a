#pragma once

#include "graph/graph.h"

namespace modelwhy {

// The method with its small float weights moved by their last bit. Every later sum then rounds in
// another way, so its outputs show how much of a difference is mere rounding.
Graph with_weights_nudged(Graph method);

}  // namespace modelwhy
