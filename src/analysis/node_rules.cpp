// XNNPACK derives the shapes of its nodes anew on each call, as the reader does for the bounds.

#include "analysis/op_rules.h"
#include "ir/ops/nodes.h"

namespace modelwhy::analysis {
namespace {

void require_node_fit(const Op& op, const Shapes& inputs) {
  const Ints& first = inputs.at(0);
  if (op.kind == Kind::Linear || op.kind == Kind::MatMul) {
    const Ints& weight = inputs.at(1);
    const bool is_flagged = (executorch::flags_of(op) & executorch::kTransposedWeightFlag) != 0;
    require_equal(first.back(),
                  weight[weight.size() - ((op.kind == Kind::Linear) != is_flagged ? 1 : 2)]);
  } else if (op.kind == Kind::Convolution) {
    require_equal(first.back(),
                  element_count({op.integer("groups"), op.integer("group_input_channels")}));
  } else if (op.kind == Kind::Concat) {
    for (const Ints& other : inputs) {
      for (int64_t axis = 0; axis < std::ssize(first); ++axis) {
        if (axis != op.integer("axis")) require_equal(other[axis], first[axis]);
      }
    }
  }
}

}  // namespace

Shapes node_shapes(Operands& operands) {
  const Op& op = operands.op();
  if (op.kind == Kind::Binary) return broadcast_all(operands);
  Shapes inputs;
  for (const ValueId input : op.inputs) inputs.push_back(operands.shape_of(input));
  require_node_fit(op, inputs);
  return {op.outputs.size(), executorch::node_output_shape(operands.graph(), op)};
}

}  // namespace modelwhy::analysis
