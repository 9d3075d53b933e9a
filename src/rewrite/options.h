#pragma once

#include <optional>
#include <set>
#include <string>

#include "device/runner.h"

namespace modelwhy::passes {

struct Options {
  std::set<std::string> skip;  // names of passes, or "all"
  bool allow_int8 = false;
  bool allow_xnnpack = true;  // false for a file whose app may lack it
  // How large a method's constants may become. By default, they grow as a file may by default.
  std::optional<int64_t> most_constant_bytes;
  int runtime_minor = 0;       // the result must run on ExecuTorch 1.x with this x
  bool keep_rounding = false;  // leave out the rewrites that change last bits for a small gain
  RunOptions run;
  // Decide what would change, but run nothing. Large new constants are left without data.
  bool dry_run = false;
};

}  // namespace modelwhy::passes
