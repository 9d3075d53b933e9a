#pragma once

#include <stdexcept>

namespace modelwhy {

// A write met a full disk, a quota or a limit on file size. It is not an Error, which callers take
// for a fault of the model: a check would skip that input, or blame the repair.
struct NoRoom : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace modelwhy
