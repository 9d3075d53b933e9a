#pragma once

#include "base/error.h"

namespace modelwhy {

// A runner gave no answer in time. `within` turns it into a plain Error, so catch it inside.
struct Timeout : Error {
  using Error::Error;
};

}  // namespace modelwhy
