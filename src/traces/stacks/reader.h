#pragma once

#include <string>

#include "profile/stacks.h"

namespace modelwhy {

// By content: folded stacks, the text of `perf script`, a flame graph's SVG, or a zip of one.
// False for a folder, and for a file that cannot be opened.
bool is_stacks(const std::string& path);

// Fails, naming the file, if it holds no sample. What was skipped is in the result's warnings.
Stacks read_stacks(const std::string& path);

}  // namespace modelwhy
