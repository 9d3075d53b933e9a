#pragma once

#include <optional>
#include <string>

#include "coreml/read/builder.h"
#include "coreml/read/folder.h"

namespace modelwhy::coreml {

// Whether `folder` itself is an .mlpackage or an .mlmodelc.
bool is_model_folder(const Folder& folder);

// Adds the model that `folder` is, and returns the name of its format.
std::string add_model_folder(Builder& builder, const Folder& folder);

// Adds a function of a model.mil.
void add_mil_text(Builder& builder, const Bytes& file, const Folder& folder);

}  // namespace modelwhy::coreml
