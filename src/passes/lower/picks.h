#pragma once

#include <optional>

#include "rewrite/rewriter.h"

// Stored indices that are the same for each row, or shift by one from row to row.
namespace modelwhy::passes {

struct Picks {
  Ints columns;
  bool shifts = false;  // row i of n takes columns[n - 1 - i] and on; the last is a spare
};

std::optional<Picks> picks_of(const Value& index, int64_t rows, int64_t width);

// What shifting picks give, in this shape, if each row of `x` has all their columns. Reading it
// with rows one shorter than they are shifts each row.
ValueId shifted_rows(Rewriter& r, ValueId x, const Ints& shape);

}  // namespace modelwhy::passes
