#pragma once

#include <string>
#include <vector>

#include "report/text/page.h"

// All that the program writes goes through here, or through warn().
namespace modelwhy {

Terminal standard_output();

// If the shell has just made a file for it, only those who may read `inputs` may read that.
void confine_standard_output(const std::vector<std::string>& inputs);

// A reader that has gone, as `head` does, is no error.
void print(const std::string& text);

// Keeps one line of progress on standard error, if that is a terminal.
void show_progress();

}  // namespace modelwhy
