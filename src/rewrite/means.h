#pragma once

#include "rewrite/facts/numerics.h"
#include "rewrite/rewriter.h"

// XNNPACK has no general mean or sum, and the best way to spell one depends on where its axes lie
// in memory. So until layouts are chosen either is a placeholder op, which expand_mean replaces.
namespace modelwhy::passes {

constexpr std::string_view kMeanPlaceholder = "Mean";  // attributes: "axes", "summing", "scale"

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
bool needs_exact_sum(const Numerics& numerics, ValueId result);
// How many elements lie along `axes`, which must be fixed.
double count_along(const Rewriter& r, ValueId x, const Ints& axes);

// What a placeholder computes, of another tensor and over other axes.
ValueId reduced_like(Rewriter& r, const Op& placeholder, ValueId x, Ints axes);
void expand_mean(Rewriter& r, const Op& op);

}  // namespace modelwhy::passes
