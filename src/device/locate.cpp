#include "device/locate.h"

#include <cstdlib>
#include <filesystem>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "base/error.h"

namespace modelwhy {
namespace {

std::filesystem::path own_folder() {
#ifdef __APPLE__
  uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::string path(size, '\0');
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::canonical(path.c_str()).parent_path();
#else
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
#endif
}

}  // namespace

std::string runner_path() {
  const std::filesystem::path path = own_folder() / "modelwhy-run";
  if (!std::filesystem::exists(path)) fail("{} is missing; install modelwhy again", path.string());
  return path;
}

std::vector<std::string> python_runner_command(const std::string& name) {
  const char* python = std::getenv("MODELWHY_PYTHON");
  return {python != nullptr && *python != '\0' ? python : "python3",
          own_folder() / "runners" / (name + ".py")};
}

}  // namespace modelwhy
