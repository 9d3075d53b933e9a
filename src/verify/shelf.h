#pragma once

#include "device/runner.h"

namespace modelwhy {

// Keeps the large tensors of a check in files, so that only those in use take memory.
class Shelf {
 public:
  // The same values, with large ones mapped from a file that goes when they do.
  Values shelved(Values values);
  // Gives back the memory that reading them has taken. They can be read again.
  void rest() const;

 private:
  std::vector<Bytes> mappings_;
};

}  // namespace modelwhy
