#pragma once

#include "ir/graph.h"

namespace modelwhy::executorch {

// The backend that a method was made for, if that is not XNNPACK and it calls no XNNPACK either.
std::string other_backend(const Graph& graph);
// The same for a file, in which no method may call XNNPACK.
std::string other_backend(const Model& model);

}  // namespace modelwhy::executorch
