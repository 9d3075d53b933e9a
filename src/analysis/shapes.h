#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace modelwhy::analysis {

// A method of a .pte at one size of its inputs.
struct SizedMethod {
  // A copy with the shapes of that size. A value stays `dynamic` if only a bound of its shape is
  // known: after a branch, a loop, an op without a rule, or a size that depends on data. Size
  // arguments stay symbolic, so this graph is for counting and must not be rewritten.
  Graph graph;
  std::map<ValueId, double> numbers;  // the sizes and other scalars that follow from the shapes
  size_t ops_at_bounds = 0;           // those with such a result
  std::string misfit;  // the first op that cannot take its operands at this size, and why
};

// Of `inputs`, only the shapes of tensors and the contents of numbers count.
SizedMethod at_size(const Graph& method, const std::vector<Value>& inputs);

// Whether the op reads or writes a value of which only the bound is known.
bool touches_bound(const Graph& graph, const Op& op);

// The method's inputs as the file declares them, which is at their largest.
std::vector<Value> declared_inputs(const Graph& method);

}  // namespace modelwhy::analysis
