#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/zip.h"

namespace modelwhy {

// The .ptd files of --data. One that is something else is named as what it is.
inline std::vector<Bytes> map_data_files(const std::vector<std::string>& paths) {
  std::vector<Bytes> files;
  for (const std::string& path : paths) {
    within(path, [&] {
      if (Zip::is_one(files.emplace_back(map_input(path))))
        fail("is a zip archive; --data takes the .ptd itself");
    });
  }
  return files;
}

}  // namespace modelwhy
