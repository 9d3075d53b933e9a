#pragma once

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/folder.h"

namespace modelwhy::coreml {

constexpr const char* kEspressoNet = "model.espresso.net";

// Adds the compiled NeuralNetwork in `folder` as a stage. `stage.inputs` holds what the model's
// description says of them.
void add_espresso(Builder& builder, const Folder& folder, Stage stage);

}  // namespace modelwhy::coreml
