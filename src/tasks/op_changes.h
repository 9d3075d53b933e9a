#pragma once

#include "tasks/op_rows.h"

namespace modelwhy {

// Ops that do the same work in two tables. Either side may have none.
struct OpChange {
  std::string name;  // "matmul/conv of 2.1M flops"
  OpGroup before;    // named for their types
  OpGroup after;
};

// By size of change in time. Equal sequences are paired in order. Otherwise ops are paired by
// their work, whatever their number, type or device: a kernel's `mm` with XNNPACK's FullyConnected.
std::vector<OpChange> op_changes(const OpTable& before, const OpTable& after);

}  // namespace modelwhy
