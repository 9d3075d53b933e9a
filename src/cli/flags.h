#pragma once

#include <optional>
#include <string>

#include "tasks/fix.h"

namespace modelwhy {

struct Invocation {
  std::string command;
  ModelOptions model;
  std::string other_path;  // the second model of `compare`
  FixOptions fix;
  std::string by;
  std::string rule;
  bool json = false;
  bool markdown = false;
  bool no_run = false;
};

// Prints the help or the version, and returns nothing, if that is all that was asked for.
// Fails on a wrong call.
std::optional<Invocation> parse_flags(int argc, char** argv);

}  // namespace modelwhy
