#pragma once

#include "formats/coreml/write/function.h"

namespace modelwhy::coreml {

// An op whose results fp16 cannot hold, though it holds all that the op reads.
struct Overflow {
  std::string output;
  double largest = 0;
};

// Of the finite elements of a float tensor, and 0 for any other.
double largest_magnitude(const Value& tensor);

// On the first few samples, each with its arrays named as the inputs are. Fails if an op cannot be
// evaluated.
std::vector<Overflow> find_overflows(const Function& function,
                                     const std::vector<std::vector<Value>>& samples);

}  // namespace modelwhy::coreml
