#pragma once

#include <optional>
#include <vector>

#include "formats/coreml/node.h"

namespace modelwhy::coreml {

// The contents of the first output of an op that computes sizes: a `shape`, or arithmetic and
// indexing on small tensors of known contents. A flexible program reshapes to such values.
std::optional<std::vector<double>> fold_sizes(const Node& node);

}  // namespace modelwhy::coreml
