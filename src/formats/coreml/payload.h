#pragma once

#include <string>

#include "formats/coreml/read/folder.h"
#include "ir/graph.h"

// How a .pte holds a Core ML model.
namespace modelwhy::coreml {

bool is_coreml_call(const Op& op);

struct CalledModel {
  Bytes data;            // a flattened folder
  std::string function;  // empty: the model's default
};

CalledModel model_called_by(const Op& call, const Model& model);

// The key of the named data that holds the folder, if the payload only refers to that.
std::optional<std::string> key_referred_to(const Bytes& payload);

struct FlatFolder {
  std::map<std::string, Bytes> files;  // by relative path
  Bytes index;
};

FlatFolder parts_of_flat_folder(const Bytes& payload);
Folder unflatten(const Bytes& payload);
Bytes flatten(const std::string& directory);

}  // namespace modelwhy::coreml
