#include "formats/coreml/read/bounds.h"

#include <algorithm>

namespace modelwhy::coreml {

void require_at_most(uint64_t count, uint64_t limit, std::string_view what) {
  if (count > limit) fail("has too many {}; the limit is {}", what, limit);
}

void require_shallow(int depth, std::string_view what) {
  if (depth > kDeepestNesting)
    fail("{} are nested too deeply; the limit is {}", what, kDeepestNesting);
}

int64_t extent_of(Ints shape) {
  std::ranges::replace(shape, 0, 1);
  return element_count(shape);
}

void require_possible(const Ints& shape) {
  require_within_limit(shape.size(), kHighestRank, "axes");
  for (const int64_t size : shape) {
    // MIL's `shape` op gives sizes as int32.
    if (size > INT32_MAX) fail("impossible shape: an axis has {} elements", size);
  }
  element_count(shape);
  if (std::ranges::count(shape, 0) > 0) extent_of(shape);
}

}  // namespace modelwhy::coreml
