#pragma once

#include <algorithm>

#include "target/target.h"
#include "tasks/open.h"

namespace modelwhy {

// Every file or package that the command line names to be read.
inline std::vector<std::string> input_files(const ModelOptions& model) {
  std::vector<std::string> paths = {model.path, model.inputs.npz_path, model.inputs.names_path,
                                    model.rates_path, model.target};
  paths.insert(paths.end(), model.more_paths.begin(), model.more_paths.end());
  paths.insert(paths.end(), model.data_paths.begin(), model.data_paths.end());
  for (const auto& [method, path] : model.inputs.method_files) paths.push_back(path);
  std::erase(paths, "");
  if (std::ranges::count(target_names(), model.target) > 0)
    paths.erase(std::ranges::find(paths, model.target));
  return paths;
}

}  // namespace modelwhy
