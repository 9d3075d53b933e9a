#pragma once

#include <string>

#include "profile/profile.h"

namespace modelwhy {

// Ops that are computed a part at a time.
struct BandedRun {
  std::string method;
  std::string tensor;  // the first that it makes: "f32[1,1280,1280,16]"
  size_t axis = 0;
  size_t ops = 0;
  size_t bands = 0;
  int64_t rows = 0;  // of that tensor in one band
};

// How a file meets --max-memory.
struct MemoryFit {
  int64_t limit_bytes = 0;
  int64_t peak_bytes = 0;    // with all methods loaded
  int64_t caller_bytes = 0;  // the part of that which is left to the caller
  Basis basis = Basis::Measured;
  double slowdown = 1;  // predicted, against the same repair without the limit
};

}  // namespace modelwhy
