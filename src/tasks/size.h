#pragma once

#include <string>

#include "size/ledger.h"
#include "size/memory.h"
#include "tasks/open.h"
#include "tasks/overview.h"

namespace modelwhy {

struct MethodMemory {
  Overview overview;
  size::Memory memory;
  std::string not_run;  // why the memory could not be measured
};

// The inherited part is of the main method.
struct SizeAccount : MethodMemory {
  std::string summary;
  size::FileAccount file;             // of a .pte with its .ptd files, and of a zip unpacked
  std::vector<MethodMemory> methods;  // all that were asked for, the hungriest first
};

// Runs each method of a .pte once to measure its memory, if `options.may_run`.
SizeAccount account_for_size(const ModelOptions& options);

}  // namespace modelwhy
