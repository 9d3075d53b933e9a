#pragma once

#include <vector>

#include "rewrite/layer.h"

// What the rewrites of convolution nodes share. Spatial axes are 1 and 2, in images and filters.
namespace modelwhy::passes {

// How a filter slides along one axis. For a transposed convolution, the padding is cut off.
struct Window {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  static Window of(const Op& node, size_t axis);
  void apply_to(Op& node, size_t axis) const;
};

// A convolution node of this type with stored float weights.
std::optional<Layer> float_convolution(const Rewriter& r, const Op& op, std::string_view type);

Op retyped(Op node, std::string_view type);

// For each of several neighbouring outputs, the old tap behind each new one, if it is within the
// filter.
using Phases = std::vector<Ints>;
Phases one_phase(int64_t taps);

// Computes a block of neighbouring outputs as the channels of one, in the order row, column,
// channel. `node` is a Conv2d with its windows set.
ValueId convolve_in_phases(Rewriter& r, const Layer& layer, Op node, const Phases& rows,
                           const Phases& columns);

}  // namespace modelwhy::passes
