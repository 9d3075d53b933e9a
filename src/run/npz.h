#pragma once

#include <string>

#include "run/runner.h"

namespace modelwhy {

// The arrays of a NumPy .npz file, in the order in which they were saved. A Fortran-ordered array
// has a reversed dim order.
Values read_npz(const std::string& path);

}  // namespace modelwhy
