#pragma once

#include <vector>

#include "ir/dataflow.h"

namespace modelwhy::executorch {

// Memory that is needed from one op to another.
struct Block {
  ValueId owner = kNoValue;
  int64_t size = 0;
  OpId first = 0;  // both ends count
  OpId last = 0;
  bool input = false;
  bool output = false;
  int64_t offset = 0;
};

// Puts each in turn into the lowest gap among those that it conflicts with. Returns the bytes that
// they span.
int64_t place_in_order(std::vector<Block>& blocks);

}  // namespace modelwhy::executorch
