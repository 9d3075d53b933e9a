#pragma once

#include <string>

#include "size/ledger.h"
#include "size/memory.h"
#include "tasks/open.h"
#include "tasks/overview.h"

namespace modelwhy {

struct SizeAccount {
  Overview overview;
  std::string summary;
  size::FileAccount file;  // of a .pte with its .ptd files, and of a zip as it is unpacked
  size::Memory memory;
  std::string not_run;  // why the memory could not be measured
};

// Runs a .pte once to measure its memory, if `options.may_run`.
SizeAccount account_for_size(const ModelOptions& options);

}  // namespace modelwhy
