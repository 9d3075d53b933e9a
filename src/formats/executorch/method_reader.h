#pragma once

#include "formats/executorch/value_table.h"

namespace modelwhy::executorch {

// Lifts one method. What it cannot read in full is noted in `remarks`.
Graph read_method(const Container& container, const NamedData& external,
                  const fb::ExecutionPlan& plan, Allowance& allowance,
                  std::vector<std::string>& remarks);

}  // namespace modelwhy::executorch
