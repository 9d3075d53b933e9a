#pragma once

#include <map>

#include "ir/dataflow.h"

namespace modelwhy::passes {

// Removes views that change nothing, turns views of constants into constants, removes ops whose
// results nothing needs, and lets go of the data of constants that nothing reads.
void remove_dead_code(Graph& graph);
// The same with an older `flow`, which must still tell what is returned and what has effects.
void remove_dead_code(Graph& graph, const Dataflow& flow);

// Makes everything that refers to a key refer to its value.
void substitute(Graph& graph, const std::map<ValueId, ValueId>& replacements);

}  // namespace modelwhy::passes
