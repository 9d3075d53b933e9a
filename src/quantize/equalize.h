#pragma once

#include "quantize/channels.h"
#include "quantize/layers.h"

namespace modelwhy::quantize {

// Factors for the channels of tensors, which the weights around them make up for.
struct Scaling {
  // The value is computed this many times as large. A longer last axis repeats them.
  std::map<ValueId, Vector> folded;
  // Where no weight before it can take them: integer matmuls read the value times these.
  std::map<ValueId, Vector> multiplied;

  // Empty for none.
  Vector of(ValueId value) const;
  // Of a layer's input, as that layer reads it.
  Vector of_input(const Use& use, Precision precision) const;
};

// The values of a method that `equalize` needs to have been observed.
std::vector<ValueId> values_to_equalize(const Graph& graph, const std::vector<const Use*>& uses);

// `layers` are those that the method uses.
Scaling equalize(const Graph& graph, const std::vector<const Layer*>& layers, size_t method,
                 const Observations& observations, int64_t group_size);

// The constant among a node's operands that takes a factor, if it has one.
std::optional<size_t> constant_slot(const Graph& graph, const Op& op);

}  // namespace modelwhy::quantize
