#pragma once

#include <optional>
#include <string>

#include "formats/coreml/read/builder.h"
#include "formats/coreml/read/folder.h"

namespace modelwhy::coreml {

constexpr const char* kManifest = "Manifest.json";
constexpr const char* kUsualSpec = "Data/com.apple.CoreML/model.mlmodel";

// Where the manifest says that the protobuf is.
std::string spec_path_in(const Folder& package);

// The outermost model folders in an archive, or else its .mlmodel and .mil files.
std::vector<std::string> models_in(const Folder& archive);

// Whether `folder` itself is an .mlpackage or an .mlmodelc.
bool is_model_folder(const Folder& folder);
// Fails if the file that would make `directory` one is a symbolic link that leads nowhere.
void require_link_targets(const std::string& directory);

// Adds the model that `folder` is, and returns the name of its format.
std::string add_model_folder(Builder& builder, const Folder& folder);

// Adds a function of a model.mil.
void add_mil_text(Builder& builder, const Bytes& file, const Folder& folder);

}  // namespace modelwhy::coreml
