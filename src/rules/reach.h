#pragma once

#include <bitset>
#include <vector>

#include "ir/dataflow.h"

namespace modelwhy {

// Which inputs the contents of each value depend on. Reading a tensor's size does not count.
class Reach {
 public:
  // A bit for each of `inputs()`, and one for all else that may differ between two calls: states,
  // random draws, unknown ops, and the inputs that found no room.
  using Set = std::bitset<256>;
  static constexpr size_t kState = Set().size() - 1;

  Reach(const Graph& graph, const Dataflow& flow);

  const std::vector<ValueId>& inputs() const { return inputs_; }
  const Set& of(ValueId value) const { return sets_.at(value); }
  Set of(const Op& op) const { return op.outputs.empty() ? Set() : of(op.outputs[0]); }

 private:
  std::vector<ValueId> inputs_;
  std::vector<Set> sets_;  // by value
};

// Whether the op is a whole attention layer, whose first operands are queries, keys and values.
bool is_fused_attention(const Op& op);

}  // namespace modelwhy
