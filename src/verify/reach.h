#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy {

// What lies on the way to a value, and makes it coarser than fp32.
struct Coarseness {
  bool is_half = false;       // a result in fp16 or bf16
  bool is_quantized = false;  // where a change in a last bit can become a whole step
  bool is_rounded = false;    // floats that became integers, with no comparison since
  bool is_chosen = false;     // a choice among floats, such as an argmax, which a tie leaves open

  bool operator==(const Coarseness&) const = default;
};

// For each output. What is computed from constants alone does not count.
std::vector<Coarseness> coarseness_of_outputs(const Graph& graph);

}  // namespace modelwhy
