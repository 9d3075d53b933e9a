#include "passes/lower/picks.h"

#include <algorithm>

#include "ir/elements.h"
#include "rewrite/build.h"

namespace modelwhy::passes {

std::optional<Picks> picks_of(const Value& index, int64_t rows, int64_t width) {
  const int64_t stored_rows = index.rank() < 2 ? 1 : index.shape[index.rank() - 2];
  if (index.shape.back() != width) return {};
  const std::vector<double> numbers = elements_of(index);
  for (const bool shifts : {false, true}) {
    Picks picks{Ints(shifts ? rows + width - 1 : width, -1), shifts};
    bool fits = !shifts || stored_rows == rows;
    for (int64_t i = 0; fits && i < std::ssize(numbers); ++i) {
      int64_t& column = picks.columns[i % width + (shifts ? rows - 1 - i / width % rows : 0)];
      fits = numbers[i] >= 0 && (column < 0 || static_cast<double>(column) == numbers[i]);
      column = static_cast<int64_t>(std::min<double>(numbers[i], INT32_MAX));
    }
    if (fits && shifts) picks.columns.push_back(picks.columns.back());
    if (fits) return picks;
  }
  return {};
}

ValueId shifted_rows(Rewriter& r, ValueId x, const Ints& shape) {
  const int64_t rows = shape[shape.size() - 2];
  const int64_t width = r[x].shape.back() - 1;
  const int64_t planes = element_count(shape) / rows / shape.back();
  const ValueId flat = reshape(r, x, {planes, rows * (width + 1)});
  const ValueId shifted =
      reshape(r, slice(r, flat, 1, rows - 1, rows * width), {planes, rows, width});
  return reshape(r, slice(r, shifted, 2, 0, shape.back()), shape);
}

}  // namespace modelwhy::passes
