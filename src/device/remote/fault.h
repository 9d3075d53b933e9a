#pragma once

#include <stdexcept>

namespace modelwhy {

// A device is absent, full or gone. It is not an Error, which callers take for a fault of the
// model: `bisect` would narrow it down, and `fix` would blame a pass.
struct DeviceFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace modelwhy
