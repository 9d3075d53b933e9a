#pragma once

#include <vector>

#include "rewrite/rewriter.h"

// A node joins at most five tensors, so a longer join is a nest of nodes along one axis.
namespace modelwhy::passes {

bool is_outermost_join(const Rewriter& r, const Op& op);

struct JoinedParts {
  std::vector<ValueId> parts;   // in order
  int64_t copied_elements = 0;  // by all nodes of the nest
};
JoinedParts joined_parts(const Rewriter& r, const Op& join);

}  // namespace modelwhy::passes
