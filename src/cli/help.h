#pragma once

#include <memory>

#include "cli/command.h"
#include "report/text/page.h"

namespace modelwhy {

void write_program_help(Page& page, const std::vector<std::unique_ptr<Command>>& commands);
void write_command_help(Page& page, Command& command);
// The manual's page of commands, flags and passes.
std::string reference_page(const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace modelwhy
