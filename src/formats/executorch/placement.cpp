#include "formats/executorch/placement.h"

#include <algorithm>

namespace modelwhy::executorch {
namespace {

// Callers feed a result back as the next input, which would be copied over it or its siblings.
bool conflict(const Block& a, const Block& b) {
  return (a.first <= b.last && b.first <= a.last) || (a.input && b.output) || (a.output && b.input);
}

}  // namespace

int64_t place_in_order(std::vector<Block>& blocks) {
  int64_t end = 0;
  std::vector<const Block*> placed;  // by offset
  for (Block& block : blocks) {
    for (const Block* other : placed) {
      if (block.offset + block.size <= other->offset) break;
      if (conflict(block, *other))
        block.offset = std::max(block.offset, other->offset + other->size);
    }
    placed.insert(std::ranges::upper_bound(placed, block.offset, {}, &Block::offset), &block);
    end = std::max(end, block.offset + block.size);
  }
  return end;
}

}  // namespace modelwhy::executorch
