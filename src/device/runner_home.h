#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "device/place.h"

namespace modelwhy {

// It stands in for the user's home and for the folders of temporary files and caches, so what the
// runner leaves there goes with this object.
class RunnerHome : public Home {
 public:
  RunnerHome();
  ~RunnerHome() override;
  RunnerHome(const RunnerHome&) = delete;
  RunnerHome& operator=(const RunnerHome&) = delete;

  const std::string& path() const override { return path_; }
  std::string add(const std::string& name, const Bytes& content) override;
  // NAME=VALUE, to send the system's libraries here.
  std::vector<std::string> variables() const;

 private:
  std::string name() const;

  TempDir scratch_;
  std::string path_ = scratch_.new_path("");
  std::vector<std::string> system_folders_;
};

}  // namespace modelwhy
