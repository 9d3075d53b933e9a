#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/coreml/read/fields.h"
#include "ir/graph.h"

namespace modelwhy::coreml {

// One layer of a NeuralNetwork on its way to the MIL op that does the same.
struct Layer {
  Graph& graph;
  Fields parameters;
  std::vector<ValueId> inputs;
  Op op;
  std::optional<Ints> output_shape;  // where the op's own shape rule does not fit the layer
};

// Sets the type, arguments and weights of `layer.op`. `kind` is the layer's field in the schema.
void translate_layer(const std::string& kind, Layer& layer);

// A WeightParams message as a constant of one axis, in the type in which it is stored.
Value stored_weight(const Fields& weight);

}  // namespace modelwhy::coreml
