#pragma once

#include "formats/coreml/read/folder.h"

namespace modelwhy::coreml {

// The files of a zip archive, without those that macOS adds. Each is unzipped when it is first
// read: into memory, or into a temporary file once the archive has taken its share of that.
Folder::Files files_in_zip(const Bytes& archive);

}  // namespace modelwhy::coreml
