#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy::passes {

// Which axes of each tensor may be shorter than their bound. A .pte only says that some may, so
// this follows the axes that weights and literal sizes pin down. In doubt, an axis varies.
class VaryingAxes {
 public:
  using Mask = uint32_t;  // bit i is axis i, in memory order

  explicit VaryingAxes(const Graph& graph);

  // Works out the outputs of an op that was added after the others.
  void add(const Op& op);
  Mask of(ValueId value) const;

 private:
  void pin_input(const Op& op);
  Mask viewed(const Op& view) const;
  Mask broadcast(const Op& op) const;
  Mask derive(const Op& op) const;

  const Graph& graph_;
  std::vector<Mask> fixed_;
};

}  // namespace modelwhy::passes
