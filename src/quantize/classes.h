#pragma once

#include <numeric>
#include <vector>

#include "ir/graph.h"

namespace modelwhy::quantize {

// Sets of values that must be treated alike. One member stands for each.
class Classes {
 public:
  explicit Classes(const Graph& graph) : parents_(graph.values.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  ValueId of(ValueId value) {
    while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
    return value;
  }
  void join(ValueId a, ValueId b) { parents_[of(a)] = of(b); }

 private:
  std::vector<ValueId> parents_;
};

}  // namespace modelwhy::quantize
