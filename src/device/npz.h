#pragma once

#include <string>

#include "device/runner.h"

namespace modelwhy {

// The arrays of a NumPy .npz file, in the order in which they were saved, or the one of an .npy
// file. A Fortran-ordered array has a reversed dim order.
Values read_npz(const std::string& path);

// Of an array in C order.
void write_npy(const std::string& path, const Value& array);

}  // namespace modelwhy
