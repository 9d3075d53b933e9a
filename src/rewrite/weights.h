#pragma once

#include "rewrite/rewriter.h"

// Linear algebra on fp32 constants. It sums in double precision, and its results are lazy.
namespace modelwhy::passes {

using Matrix = std::vector<std::vector<double>>;

// Position i along the axis becomes the sum of all positions, weighted by row i.
ValueId combined(Rewriter& r, ValueId x, size_t axis, const Matrix& rows);

// Less its mean along the axis.
ValueId without_mean(Rewriter& r, ValueId x, size_t axis);

// a [m, k] times b [k, n].
ValueId matrix_product(Rewriter& r, ValueId a, ValueId b);

}  // namespace modelwhy::passes
