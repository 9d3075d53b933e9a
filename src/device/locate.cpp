#include "device/locate.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

namespace modelwhy {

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

}  // namespace modelwhy
