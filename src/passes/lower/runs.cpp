#include "passes/lower/runs.h"

#include <numeric>

#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

// A shorter run that goes backwards is left as single pieces, which spares a join.
constexpr size_t kLongestRunOfSingles = 4;

// The most equal parts of an axis, each of which gives the same positions within itself.
int64_t periods_in(const Ints& positions, int64_t size) {
  const int64_t count = std::ssize(positions);
  for (int64_t periods = std::gcd(size, count); periods > 1; --periods) {
    const int64_t taken = count / periods;
    bool repeats = size % periods == 0 && count % periods == 0;
    for (int64_t i = taken; repeats && i < count; ++i)
      repeats = positions[i] == positions[i - taken] + size / periods;
    if (repeats) return periods;
  }
  return 1;
}

}  // namespace

ValueId reversed(Rewriter& r, ValueId x, size_t axis) {
  constexpr auto kMost = static_cast<int64_t>(kMostPieces);
  const Ints shape = r[x].shape;
  const int64_t size = shape[axis];
  if (size <= kMost) {
    std::vector<ValueId> pieces;
    for (int64_t i = size; i-- > 0;) pieces.push_back(slice(r, x, axis, i, 1));
    return concat(r, pieces, axis);
  }
  require(r.is_fixed(x, axis), kSizeVaries);
  int64_t block = kMost;
  while (size % block != 0) --block;
  if (block < kMost / 2) {
    const int64_t even = size - size % kMost;
    return concat(r,
                  {reversed(r, slice(r, x, axis, even, size - even), axis),
                   reversed(r, slice(r, x, axis, 0, even), axis)},
                  axis);
  }
  const auto at = shape.begin() + static_cast<ptrdiff_t>(axis);
  const ValueId blocks = reshape(r, x,
                                 {element_count({shape.begin(), at}), size / block, block,
                                  element_count({at + 1, shape.end()})});
  return reshape(r, reversed(r, reversed(r, blocks, 2), 1), shape);
}

ValueId picked(Rewriter& r, ValueId x, size_t axis, const Ints& positions) {
  const auto end_of_run = [&](size_t first, int64_t step) {
    size_t end = first + 1;
    while (end < positions.size() && positions[end] == positions[end - 1] + step) ++end;
    return end;
  };
  std::vector<ValueId> pieces;
  for (size_t first = 0, end = 0; first < positions.size(); first = end) {
    require(pieces.size() < kMostPieces, kTooManyPieces);
    const bool goes_back = r[x].elements() >= kLeastElementsReversed &&
                           end_of_run(first, -1) > first + kLongestRunOfSingles;
    end = end_of_run(first, goes_back ? -1 : 1);
    const ValueId run = slice(r, x, axis, positions[goes_back ? end - 1 : first],
                              static_cast<int64_t>(end - first));
    pieces.push_back(goes_back ? reversed(r, run, axis) : run);
  }
  return concat(r, pieces, axis);
}

ValueId picked_by_period(Rewriter& r, ValueId x, size_t axis, const Ints& positions) {
  Ints shape = r[x].shape;
  const auto at = shape.begin() + static_cast<ptrdiff_t>(axis);
  const int64_t periods = periods_in(positions, *at);
  const Ints parts = {element_count({shape.begin(), at}) * periods, *at / periods,
                      element_count({at + 1, shape.end()})};
  const Ints in_a_part(positions.begin(), positions.begin() + std::ssize(positions) / periods);
  *at = std::ssize(positions);
  return reshape(r, picked(r, reshape(r, x, parts), 1, in_a_part), shape);
}

}  // namespace modelwhy::passes
