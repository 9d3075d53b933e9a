#pragma once

#include <map>

#include "evaluate/tensor.h"

namespace modelwhy::reference {

// One op with its operands. A node's are in memory order, and a kernel's in logical order.
struct Step {
  const Op& op;  // its arguments that are sizes have become literals
  std::map<ValueId, Tensor> operands;
  std::vector<Ints> shapes;  // of its results

  const Tensor& operator[](ValueId value) const { return operands.at(value); }
  const Tensor& operand() const { return operands.at(op.operand()); }
  const Ints& shape() const { return shapes.at(0); }
};

// These fail on an op that they do not know. They may leave out the last results, and give a result
// in any shape of the right size.
Tensor result_of_node(const Step& step);
std::vector<Tensor> results_of_arithmetic(const Step& step);
std::vector<Tensor> results_of_movement(const Step& step);

}  // namespace modelwhy::reference
