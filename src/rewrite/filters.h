#pragma once

#include <vector>

#include "ir/ops/views.h"
#include "rewrite/layer.h"

// What the rewrites of convolution nodes share. Spatial axes are 1 and 2, in images and filters.
namespace modelwhy::passes {

// Declines if a padding is negative.
void set_window(Op& node, size_t axis, const Window& window);

// A convolution node of this type with stored float weights.
std::optional<Layer> float_convolution(const Rewriter& r, const Op& op, Xnn type);

// For each of several neighbouring outputs, the old tap behind each new one, if it is within the
// filter.
using Phases = std::vector<Ints>;
Phases one_phase(int64_t taps);

// Computes a block of neighbouring outputs as the channels of one, in the order row, column,
// channel. `node` is a Conv2d with its windows set.
ValueId convolve_in_phases(Rewriter& r, const Layer& layer, Op node, const Phases& rows,
                           const Phases& columns);

}  // namespace modelwhy::passes
