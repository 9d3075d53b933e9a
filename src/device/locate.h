#pragma once

#include <string>
#include <vector>

// Where the programs are that modelwhy starts. A build tree and an installed package have one
// layout: modelwhy-run and the folder runners/ lie beside the executable.
namespace modelwhy {

std::string runner_path();

// The command that starts runners/NAME.py under $MODELWHY_PYTHON, or else under python3. The
// wheel's launcher and the Python API set that variable to their own interpreter.
std::vector<std::string> python_runner_command(const std::string& name);

}  // namespace modelwhy
