#pragma once

#include <set>
#include <vector>

#include "ir/dataflow.h"

// What becomes of the huge and infinite constants that masks are made of.
namespace modelwhy::coreml {

// An op where an infinity meets a zero or its own negative, and whose NaN is used.
struct NanSource {
  OpId op = kNoOp;
  bool is_sure = false;  // otherwise two masks must overlap, or a tensor must hold a zero
};

struct Infinities {
  std::vector<NanSource> nans;  // in the order of the ops
  std::set<ValueId> too_large;  // finite, but infinite once they are cast to fp16
};

Infinities trace_infinities(const Graph& graph);

}  // namespace modelwhy::coreml
