#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

// What a file may ask of a reader. docs/guarantees.md states these, so change the two together.
namespace modelwhy {

// In all methods of a file. An unrolled recurrence, the largest real graph, has some 20,000.
constexpr int64_t kMostModelOps = 500'000;
// ExecuTorch's own limit. Core ML stops at 5.
constexpr int64_t kHighestRank = 16;
// Of blocks, pipelines, and JSON, XML or TOML values. Real files stay under 20.
constexpr int kDeepestNesting = 64;
// Of all entries of a zip. No device loads a model of this size.
constexpr uint64_t kMostUnzippedBytes = uint64_t{64} << 30;
constexpr int64_t kMostZipEntries = 100'000;

// "has 600000 ops; the limit is 500000"
inline void require_within_limit(uint64_t count, uint64_t limit, std::string_view what) {
  if (count > limit) fail("has {} {}; the limit is {}", count, what, limit);
}

}  // namespace modelwhy
