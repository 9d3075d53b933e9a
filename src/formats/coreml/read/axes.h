#pragma once

#include <vector>

#include "formats/coreml/node.h"

// Arithmetic on axes that the shape rules share. Each function fails if its arguments do not fit.
namespace modelwhy::coreml {

// An axis counted from either end, as a position.
int64_t axis_in(size_t rank, int64_t axis);
int64_t& size_at(Ints& shape, int64_t axis);

// Items [first, end) of `items`.
Ints part_of(const Ints& items, int64_t first, int64_t end);
Ints joined(Ints front, const Ints& back);

// The elements that a slice takes along one axis.
struct Span {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;
  bool is_squeezed = false;
};

// For slice_by_index and slice_by_size.
std::vector<Span> spans_of(const Node& node);

}  // namespace modelwhy::coreml
