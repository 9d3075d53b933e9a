#pragma once

#include <vector>

#include "rules/reach.h"

namespace modelwhy {

// A softmax whose result weighs the rows of another activation.
struct Attention {
  enum class Form : uint8_t {
    Plain,   // the keys come from the same tokens as the queries
    Cached,  // and are written into a cache of a fixed size, which is read whole
    Cross,   // the queries depend on an input that the keys and values do not
  };

  Form form = Form::Plain;
  Reach::Set queries;
  Reach::Set memory;          // what reaches the keys and values
  ValueId scores = kNoValue;  // after softmax; none in a fused op
  std::vector<OpId> ops;      // from the caches to the weighted sum, if it is not fused
};

// Of a graph in either format.
std::vector<Attention> find_attentions(const Graph& graph, const Dataflow& flow,
                                       const Reach& reach);

}  // namespace modelwhy
