#pragma once

#include <functional>

#include "base/bytes.h"

namespace modelwhy::executorch {

// Its text is a view of the file.
struct DumpEvent {
  std::string_view name;
  bool is_delegated = false;
  int32_t delegate_id = -1;  // where a delegate gives a number in place of a name
  int32_t instruction = -1;
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view metadata;
};

// Gives `take` the timed events of each load or call that can be read, in order. Returns how many
// cannot.
size_t read_blocks(const Bytes& file, const std::function<void(std::vector<DumpEvent>&)>& take);

}  // namespace modelwhy::executorch
