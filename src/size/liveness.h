#pragma once

#include <vector>

#include "ir/dataflow.h"

// Which tensors must be in memory at each op. A loop is followed once.
namespace modelwhy::size {

struct Lifetime {
  ValueId owner = kNoValue;  // none for a node's scratch
  int64_t bytes = 0;
  OpId first = 0;  // both ends count
  OpId last = 0;
};

struct Liveness {
  std::vector<Lifetime> tensors;
  std::vector<int64_t> bytes;  // by op

  int64_t peak_bytes() const;
  OpId peak_op() const;                   // the first with the most, or kNoOp if there are no ops
  std::vector<Lifetime> at_peak() const;  // largest first
};

// Of a method of a .pte: the tensors of its arenas, and those that XNNPACK keeps to itself. All the
// arguments of a delegate call are alive throughout it.
struct MethodLiveness {
  Liveness planned;
  Liveness workspace;
};
MethodLiveness liveness_of_method(const Graph& graph);

// Of a Core ML program: its inputs, states and results, if its ops ran in order and none were
// fused.
Liveness liveness_of_program(const Graph& graph);

}  // namespace modelwhy::size
