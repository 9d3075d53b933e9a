#pragma once

#include <memory>

#include "cli/command.h"

namespace modelwhy {

std::unique_ptr<Command> explain_command();
std::unique_ptr<Command> fix_command();
std::unique_ptr<Command> ops_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> profile_command();
std::unique_ptr<Command> bisect_command();
std::unique_ptr<Command> size_command();
std::unique_ptr<Command> kernels_command();
std::unique_ptr<Command> check_command();
std::unique_ptr<Command> device_command();
std::unique_ptr<Command> rules_command();
std::unique_ptr<Command> completion_command();

// In the order of --help. The first is the default.
constexpr std::unique_ptr<Command> (*kCommands[])() = {
    explain_command, fix_command,    ops_command,   compare_command,
    profile_command, bisect_command, size_command,  kernels_command,
    check_command,   device_command, rules_command, completion_command};

}  // namespace modelwhy
