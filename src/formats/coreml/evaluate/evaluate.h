#pragma once

#include <map>
#include <vector>

#include "ir/graph.h"

// The reference evaluator. Each op computes in fp32 or better, and rounds to the type of its
// output.
namespace modelwhy::coreml {

// Tensors for some of the values of a graph. Constants have theirs from the start.
class Run {
 public:
  // A region is tried on random inputs, and a program on the user's. See kernels.h.
  enum class Scope : uint8_t { Region, Program };

  explicit Run(const Graph& graph, Scope scope = Scope::Region) : graph_(graph), scope_(scope) {}

  bool has(ValueId id) const { return tensors_.contains(id) || graph_[id].is_constant(); }
  const Value& operator[](ValueId id) const;
  void set(ValueId id, Value tensor) { tensors_[id] = std::move(tensor); }
  void drop(ValueId id) { tensors_.erase(id); }

  // Computes the op's outputs, at the shapes that its inputs have here. Fails, with the reason, for
  // an op that has no kernel, lacks an input, or is too large.
  void step(const Op& op);

 private:
  const Graph& graph_;
  Scope scope_;
  std::map<ValueId, Value> tensors_;
};

// Numbers from `low` to `high`, the same on every machine for one `seed`.
Value random_tensor(Value type, double low, double high, uint64_t seed);

}  // namespace modelwhy::coreml
