#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace modelwhy {

// The only place where a runner may write. It stands in for the user's home and for the folders of
// temporary files and caches, so what the runner leaves there goes with this object.
class RunnerHome {
 public:
  RunnerHome();
  ~RunnerHome();
  RunnerHome(const RunnerHome&) = delete;
  RunnerHome& operator=(const RunnerHome&) = delete;

  const std::string& path() const { return path_; }
  // NAME=VALUE, to send the system's libraries here.
  std::vector<std::string> variables() const;

 private:
  std::string name() const;

  TempDir scratch_;
  std::string path_ = scratch_.new_path("");
  std::vector<std::string> system_folders_;
};

}  // namespace modelwhy
