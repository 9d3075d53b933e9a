#pragma once

#include <string>

// Where the programs are that modelwhy starts.
namespace modelwhy {

std::string runner_path();

}  // namespace modelwhy
