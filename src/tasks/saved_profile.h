#pragma once

#include "tasks/profile.h"

namespace modelwhy {

// The output of `profile --json` for a .pte, from this release or any earlier one.
bool is_saved_profile(const std::string& path);
// One for each method, the main one first.
std::vector<Profile> read_saved_profile(const std::string& path);

}  // namespace modelwhy
