#pragma once

#include <vector>

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/folder.h"
#include "formats/coreml/read/mil.h"

namespace modelwhy::coreml::mil {

Value value_of(const std::string& name, const Type& type);
// A function's inputs and states, with what the model's description adds to them.
std::vector<Input> inputs_of(const Function& function, const std::vector<Input>& described);

// Adds `function` as a stage. `stage.inputs` holds what the model's description adds to the
// function's own inputs, and `folder` is what weight files call @model_path.
void add_function(Builder& builder, const Function& function, Stage stage, const Folder& folder);

}  // namespace modelwhy::coreml::mil
