#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/coreml/read/folder.h"

// The files of a package, whatever its model holds.
namespace modelwhy::coreml {

// The package at `path`, or in the zip there. A protobuf on its own gets a package around it.
Folder package_at(const std::string& path);

using NewFiles = std::map<std::string, std::vector<Bytes>>;  // each in pieces, by its path

void write_files(const NewFiles& files, const std::string& directory);
// Copies `package`, with `files` in place of those of the same paths. The manifest comes to list
// the folder of any new weight file. A link out of the package is followed only to the model's own
// files.
void write_package(const Folder& package, NewFiles files, const std::string& directory);

// Gives the folder of an ExecuTorch delegate an identifier that depends on all that is in it. The
// runtime keeps compiled models under that identifier.
void renew_identifier(const std::string& directory);

}  // namespace modelwhy::coreml
