#pragma once

#include "rewrite/rewriter.h"

// XNNPACK has no general mean or sum, and the best way to spell one depends on where its axes lie
// in memory. So until layouts are chosen either is a PendingMean, which the pass `means` replaces.
namespace modelwhy::passes {

// The results keep `axes`, with size 1.

// `factor` times the mean. It multiplies by a rounded reciprocal, so the mean of ones may not be 1.
ValueId mean(Rewriter& r, ValueId x, Ints axes, double factor = 1);
// The sum, divided by `divisor`. It is exact for whole numbers, and may cost a copy.
ValueId sum(Rewriter& r, ValueId x, Ints axes, double divisor = 1);
// The same, with adjacent axes added up in one chain, as the kernels for means do.
ValueId sum_in_order(Rewriter& r, ValueId x, Ints axes, double divisor);
// Made of `sum` if the axes are fixed, and else of `mean`.
ValueId closest_mean(Rewriter& r, ValueId x, const Ints& axes);
// Whether `result` must be made of `sum`, where `mean` would be quicker.
bool needs_exact_sum(const Rewriter& r, ValueId result);
// How many elements lie along `axes`, which must be fixed.
double count_along(const Rewriter& r, ValueId x, const Ints& axes);

// What a PendingMean computes, of `x`, which is its operand transposed by `order`.
ValueId transposed_mean(Rewriter& r, const Op& pending, ValueId x, const Ints& order);
// The nodes that it stands for.
ValueId spelled_out(Rewriter& r, const Op& pending);

}  // namespace modelwhy::passes
