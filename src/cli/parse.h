#pragma once

#include <memory>

#include "cli/command.h"

namespace modelwhy {

// The command that was called, with its flags taken. Prints the help or the version, and returns
// nothing, if that is all that was asked for. Fails on a wrong call.
std::unique_ptr<Command> parse_command(int argc, char** argv);

}  // namespace modelwhy
