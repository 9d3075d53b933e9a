#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace modelwhy::executorch {

bool is_pte(const Bytes& file);

// Weights stay views of the mapped files. Those that are in none of the .ptd files in
// `data_paths` are listed in Model::missing_data.
Model read_pte(const std::string& path, const Bytes& file,
               const std::vector<std::string>& data_paths);
// The same, with the .ptd files mapped already.
Model read_pte(const std::string& path, const Bytes& file,
               const std::vector<std::string>& data_paths, const std::vector<Bytes>& data_files);

}  // namespace modelwhy::executorch
