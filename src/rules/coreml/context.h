#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cost/coreml/plan.h"
#include "ir/dataflow.h"
#include "passes/coreml/overflows.h"

namespace modelwhy::coreml {

// What a change would save, by the planner's estimates and charges.
struct Loss {
  std::optional<double> ms;
  double share = 0;
};

// What a rule looks at. A program that stands for a record has no tensors.
struct Context {
  const Program& program;
  const Plan& plan;
  const Chip& chip;
  const Program* largest;  // at the largest shapes of its inputs, if they are flexible and bounded
  const std::optional<DeviceTimes>& times;
  std::vector<Overflow> overflows;  // on the user's inputs
  const Dataflow flow{program.graph};
  std::vector<bool> claimed = std::vector<bool>(program.graph.ops.size());  // by an earlier rule

  Node node(OpId id) const { return {program.graph, program.graph.ops[id]}; }

  // Core ML's ops for which `wanted(node, placement)` holds. What is not known does not hold.
  template <typename Predicate>
  std::vector<OpId> select(Predicate wanted) const {
    std::vector<OpId> ops;
    for (const Stage& stage : program.stages) {
      for (size_t i = stage.first_op; stage.form != Form::Opaque && i < stage.end_op; ++i) {
        const auto id = static_cast<OpId>(i);
        if (if_known([&]() -> bool { return wanted(node(id), plan.ops[i]); }).value_or(false))
          ops.push_back(id);
      }
    }
    return ops;
  }

  std::vector<OpId> of_family(Family family) const;
  // Convolutions, products, attention and recurrent layers.
  std::vector<OpId> heavy_ops() const;
  // The unclaimed ops that the Neural Engine refuses for `cause`.
  std::vector<OpId> refused_for(Cause cause) const;
  OpId id_of(const Node& node) const {
    return static_cast<OpId>(&node.op() - program.graph.ops.data());
  }

  // The op that computes `value` or uses it, looking through ops that only cast or reshape it.
  std::optional<Node> source_of(ValueId value) const;
  std::vector<Node> users_of(ValueId value) const;

  bool may_use_ane() const;
  // Too little work for the Neural Engine to matter, whatever the planner estimates.
  bool is_tiny() const;

  double share_of(const std::vector<OpId>& ops) const;
  double flops_of(const std::vector<OpId>& ops) const;
  double flops_share_of(const std::vector<OpId>& ops) const;
  // If the Neural Engine took `ops`: their own time, the switches, and the neighbours they hold
  // back.
  Loss loss_from_refusing(const std::vector<OpId>& ops) const;

  // "20 conv, 1 linear": the commonest types.
  std::string census(const std::vector<OpId>& ops) const;
};

// One attention, as an op of its own or as a softmax between two products.
struct Attention {
  OpId op = kNoOp;
  bool is_fused = false;
  double queries = 0;
  double keys = 0;
  double scores = 0;  // over all heads
};

std::vector<Attention> attentions_in(const Context& context);

double total_flops(const Program& program);
// The output with the most bytes, or null.
const Value* largest_activation(const Program& program);

}  // namespace modelwhy::coreml
