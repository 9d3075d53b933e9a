#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace modelwhy::passes {

// A value that no input reaches, and that is worth storing in place of its ops.
struct Foldable {
  ValueId value = kNoValue;
  int64_t growth = 0;  // of the constants, less the sources that it frees
  // Set for a matrix that is widened from int8: the axis of its product's outputs. Its
  // growth is not counted yet, as it is expected to be stored narrow again.
  std::optional<size_t> narrow_axis;
};

struct ConstantChoice {
  std::vector<Foldable> values;
  int64_t spare_bytes = 0;  // how much further the constants may grow
};

ConstantChoice choose_constants(const Graph& graph, std::optional<int64_t> most_bytes);

// What the constants that ops read take in a file.
int64_t constant_bytes(const Graph& graph);

}  // namespace modelwhy::passes
