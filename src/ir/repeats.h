#pragma once

#include <cstddef>
#include <vector>

namespace modelwhy {

// A block of `length` items that stands `count` times in a row.
struct Repeat {
  size_t start = 0;
  size_t length = 0;
  size_t count = 0;
};

// The blocks of a sequence of hashes, in order and apart. A heuristic: the repeat that covers the
// most is taken first, then those on either side of it.
std::vector<Repeat> find_repeats(const std::vector<size_t>& items);

}  // namespace modelwhy
