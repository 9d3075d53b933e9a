#pragma once

#include <map>
#include <string>
#include <vector>

namespace modelwhy::agent {

// The first line of each readable file that matches one of the shell's patterns, by its path. macOS
// has no such files, and answers to the pattern "thermal-pressure".
std::map<std::string, std::string> read_sensors(const std::vector<std::string>& patterns);

}  // namespace modelwhy::agent
