#pragma once

#include <memory>

#include "cli/command.h"

namespace modelwhy {

void write_program_help(Page& page, const std::vector<std::unique_ptr<Command>>& commands);
void write_command_help(Page& page, Command& command);

}  // namespace modelwhy
