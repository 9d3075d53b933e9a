#pragma once

#include <vector>

#include "rewrite/facts/contents.h"

namespace modelwhy::passes {

// What later ops do with a float tensor, where that makes a small change to it a large one.
struct Uses {
  // It is rounded, compared or ranked, with no trained layer in between.
  bool decides = false;
  // It is returned or kept, after no more than plain arithmetic.
  bool is_shown = false;
  // It is a side of a difference that equal values make zero, as in x - mean(x).
  bool cancels = false;
  // A kernel tells its denormals from zero: a logarithm, a division, a comparison.
  bool is_magnified = false;
  // Parts of what it leads to may be masked or cut off, and a NaN there would not show.
  bool may_be_masked = false;
};

// By value.
std::vector<Uses> find_uses(const Graph& graph, const Dataflow& flow,
                            const std::vector<Contents>& contents);

// Whether the op is a kernel whose result changes much if denormals in input `slot` become zero.
bool magnifies(const Graph& graph, const Dataflow& flow, const std::vector<Contents>& contents,
               const Op& op, size_t slot);

// Whether XNNPACK has its own approximation of the op's function.
bool is_approximated(const Op& op);

}  // namespace modelwhy::passes
