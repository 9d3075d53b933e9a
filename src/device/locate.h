#pragma once

#include <filesystem>

namespace modelwhy {

// The folder of the executable. A build tree and an installed package have one layout:
// modelwhy-run and the folders runners/ and devices/ lie in it.
std::filesystem::path own_folder();

}  // namespace modelwhy
