#pragma once

#include <vector>

#include "formats/coreml/node.h"

namespace modelwhy::coreml {

// The shape of each output of an op, from its arguments, as coremltools defines the op. Throws
// NotKnown if they depend on data, and fails if the arguments do not fit each other.
//
// A NeuralNetwork may have more leading axes than a program, so the rules count from the last.
std::vector<Ints> infer_shapes(const Node& node);

}  // namespace modelwhy::coreml
