#pragma once

#include <set>

#include "cli/command.h"
#include "tasks/whole.h"

namespace modelwhy {

// Prints what each method warns of and why it was not run, each line once.
template <typename Result>
void warn_of(const Whole<Result>& whole) {
  std::set<std::string> said = {""};
  const auto say = [&](const std::string& line) {
    if (said.insert(line).second) warn(line);
  };
  for (const Result& method : whole.methods) {
    for (const std::string& warning : method.overview.warnings) say(warning);
    if constexpr (requires { method.not_run; }) say(method.not_run);
  }
}

}  // namespace modelwhy
