#pragma once

#include <optional>

#include "ir/dataflow.h"

namespace modelwhy::passes {

// `table[index] = row`, along one axis.
struct RowWrite {
  ValueId table = kNoValue;
  ValueId row = kNoValue;
  size_t axis = 0;
  int64_t index = 0;
};

// The exporter spells it where(arange(n) == index, expand(row), table), or select_scatter.
std::optional<RowWrite> match_row_write(const Graph& graph, const Dataflow& flow, const Op& op);

}  // namespace modelwhy::passes
