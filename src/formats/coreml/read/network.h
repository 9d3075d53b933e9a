#pragma once

#include <string>
#include <vector>

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/fields.h"

namespace modelwhy::coreml {

// Adds a NeuralNetwork, or its classifier or regressor form, as a stage.
void add_network(Builder& builder, const Fields& network, Stage stage,
                 const std::vector<std::string>& outputs);

}  // namespace modelwhy::coreml
