#pragma once

#include "ir/graph.h"

namespace modelwhy::passes {

// Turns the weights in .ptd files into constants of the model.
void embed_data(Model& model);

}  // namespace modelwhy::passes
