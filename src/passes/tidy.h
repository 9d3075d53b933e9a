#pragma once

#include <map>

#include "graph/graph.h"

namespace modelwhy::passes {

// Removes views that change nothing, turns views of constants into constants, removes ops whose
// results nothing needs, and lets go of the data of constants that nothing reads.
void tidy(Graph& graph);

// Makes everything that refers to a key refer to its value.
void substitute(Graph& graph, const std::map<ValueId, ValueId>& replacements);

}  // namespace modelwhy::passes
