#include "agent/sensors.h"

#include <glob.h>

#include <cstdint>
#include <fstream>
#include <span>

#ifdef __APPLE__
// Of notify(3), in libSystem.
extern "C" uint32_t notify_register_check(const char* name, int* token);
extern "C" uint32_t notify_get_state(int token, uint64_t* state);
#endif

namespace modelwhy::agent {

std::map<std::string, std::string> read_sensors(const std::vector<std::string>& patterns) {
  std::map<std::string, std::string> lines;
  for (const std::string& pattern : patterns) {
#ifdef __APPLE__
    static int token = 0;
    static const bool is_registered =
        notify_register_check("com.apple.system.thermalpressurelevel", &token) == 0;
    uint64_t level = 0;
    if (pattern == "thermal-pressure" && is_registered && notify_get_state(token, &level) == 0)
      lines[pattern] = std::to_string(level);
#endif
    glob_t found{};
    glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) {
      std::ifstream file(path);
      if (std::string line; std::getline(file, line)) lines[path] = line;
    }
    globfree(&found);
  }
  return lines;
}

}  // namespace modelwhy::agent
