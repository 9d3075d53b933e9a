#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy::reference {

// The results of a method of a .pte, computed in double precision with no runtime. Floats come as
// f64. `sized` must have the shapes that go with `inputs`, and `sizes` the numbers that it computes
// from those. Fails, naming the op, on states, quantized tensors, branches and ops without a row.
std::vector<Value> evaluate(const Graph& sized, const std::map<ValueId, double>& sizes,
                            const std::vector<Value>& inputs);

}  // namespace modelwhy::reference
