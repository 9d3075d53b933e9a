#pragma once

#include <vector>

#include "ir/graph.h"

namespace modelwhy {

// What the last axis of an output holds. A file does not say, so this is a guess from the last ops.
enum class Meaning : uint8_t {
  Signal,     // pixels, sound or anything else
  Embedding,  // a direction
  Scores,     // logits or probabilities, one for each class or token
};

std::vector<Meaning> meanings_of_outputs(const Graph& graph);

}  // namespace modelwhy
