#pragma once

#include <optional>

#include "executorch/container.h"

namespace modelwhy::executorch {

// The contents of a .ptd file, if it has the layout of ExecuTorch 0.6. No later runtime reads that.
std::optional<NamedData> read_first_ptd(const Bytes& file);

}  // namespace modelwhy::executorch
