#pragma once

#include "base/limits.h"

namespace modelwhy::executorch {

// What one .pte may still ask for. A FlatBuffer lets any number of instructions point at one list,
// text or delegate, so the file's size bounds nothing.
class Allowance {
 public:
  void take_ops(uint64_t count) {
    if ((ops_ += count) > kMostModelOps) fail("has too many ops; the limit is {}", kMostModelOps);
  }

  void take_bytes(uint64_t count) {
    if ((bytes_ += count) > kMostBytes)
      fail("its values and arguments take too much memory; the limit is {} MB", kMostBytes / kMega);
  }

 private:
  static constexpr uint64_t kMega = 1'000'000;
  static constexpr uint64_t kMostBytes = 600 * kMega;  // a real op takes about 1 kB

  uint64_t ops_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace modelwhy::executorch
