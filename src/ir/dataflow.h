#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace modelwhy {

using OpId = int32_t;  // a position in Graph::ops
constexpr OpId kNoOp = -1;

// Who writes and reads each value of a graph, and which values share memory. It describes the
// graph as it was when made; values added since have no producer or consumer, and are stable.
class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  OpId producer(ValueId value) const { return facts(value).producer; }
  std::span<const OpId> consumers(ValueId value) const {
    return {consumers_.data() + facts(value).first_consumer, facts(value).uses};
  }

  // The value that owns the memory, behind any views and in-place writes.
  ValueId root(ValueId value) const {
    return facts(value).root == kNoValue ? value : facts(value).root;
  }

  // Whether the method or a branch of it returns this very value, or any with its memory.
  bool is_returned(ValueId value) const { return facts(value).returned; }
  bool shares_returned_memory(ValueId value) const { return facts(root(value)).escapes; }

  // Whether the memory is written at most once, so that a read of it may move.
  bool is_stable(ValueId value) const { return !facts(root(value)).mutated; }

  // Whether the op does more than compute its outputs.
  bool has_effects(const Op& op) const;
  // Whether it has no effects and touches only stable values, so that it can be rewritten.
  bool is_movable(const Op& op) const;
  // The roots of the memory that the op changes in place.
  std::vector<ValueId> mutated_by(const Op& op) const;

  // The op that computes `value`, if it is movable. Matchers look through ops with this.
  const Op* defining_op(ValueId value) const;
  bool has_one_use(ValueId value) const {
    return consumers(value).size() == 1 && !is_returned(value);
  }
  bool is_unused(ValueId value) const { return consumers(value).empty() && !is_returned(value); }

  // Whether the value is a constant, or is computed from constants alone.
  bool is_input_independent(ValueId value) const;

 private:
  // A Value spans several cache lines, so what walks over the ops need of it is copied here.
  struct Facts {
    OpId producer = kNoOp;
    uint32_t first_consumer = 0;
    uint32_t uses = 0;
    ValueId root = kNoValue;
    ValueId overwrites = kNoValue;
    bool returned = false;
    bool escapes = false;
    bool mutated = false;
    bool from_constants = false;
  };
  static const Facts kNoFacts;

  const Facts& facts(ValueId value) const {
    return static_cast<size_t>(value) < facts_.size() ? facts_[value] : kNoFacts;
  }
  void follow_memory();
  void follow_data();

  const Graph& graph_;
  std::vector<Facts> facts_;
  std::vector<OpId> consumers_;  // of all values, one after the other
};

}  // namespace modelwhy
