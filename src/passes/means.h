#pragma once

#include "passes/rewriter.h"

// XNNPACK has no general mean, and the best way to spell one depends on where its axes lie in
// memory. So until layouts are chosen a mean is a placeholder op, which expand_mean replaces.
namespace modelwhy::passes {

constexpr std::string_view kMeanPlaceholder = "Mean";  // attributes: "axes", "factor"

// `factor` times the mean over `axes`, which are kept with size 1.
ValueId mean(Rewriter& r, ValueId x, Ints axes, double factor = 1);

void expand_mean(Rewriter& r, const Op& op);

}  // namespace modelwhy::passes
