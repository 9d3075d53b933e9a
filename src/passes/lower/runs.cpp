#include "passes/lower/runs.h"

#include <numeric>

#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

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

ValueId picked(Rewriter& r, ValueId x, size_t axis, const Ints& positions) {
  std::vector<ValueId> pieces;
  for (size_t first = 0, end = 0; first < positions.size(); first = end) {
    for (end = first + 1; end < positions.size() && positions[end] == positions[end - 1] + 1;)
      ++end;
    require(pieces.size() < kMostPieces, kTooManyPieces);
    pieces.push_back(slice(r, x, axis, positions[first], static_cast<int64_t>(end - first)));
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
