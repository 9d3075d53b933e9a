#pragma once

#include <set>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace modelwhy {

// Axes of a method's inputs that must have one size.
struct AxisGroup {
  int64_t bound = 0;
  std::vector<std::pair<size_t, size_t>> axes;  // the input's position, and the axis in memory
};

// The groups that may be shorter than their bound. A .pte only says that some axes of a tensor
// may, so this leaves out those that lead to a weight, a literal size or a static tensor. The
// runtime cannot be asked: it would broadcast a fixed axis of size 1, or read past a tensor. This
// shares nothing with the like analysis of the passes, which it is there to check.
std::vector<AxisGroup> varying_axes(const Graph& graph);

// By value and axis in memory: all axes whose sizes follow from these, or these from them.
using ValueAxes = std::set<std::pair<ValueId, size_t>>;
ValueAxes axes_joined_to(const Graph& graph, const ValueAxes& some);

}  // namespace modelwhy
