#include "run/locate.h"

#include <filesystem>

namespace modelwhy {

std::string runner_path() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("modelwhy-run");
}

}  // namespace modelwhy
