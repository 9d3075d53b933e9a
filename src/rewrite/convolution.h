#pragma once

#include <array>
#include <map>

#include "rewrite/filters.h"

// Convolutions in fp32 that are put together from others. Spatial axes are 1 and 2.
namespace modelwhy::passes {

// A convolution that is not a node yet.
struct Filtering {
  ValueId input = kNoValue;
  ValueId filter = kNoValue;  // [out, height, width, in / groups]
  ValueId bias = kNoValue;
  int64_t groups = 1;
  std::array<Window, 2> windows;
  std::optional<Bounds> clamp;

  // Of a Conv2d in fp32 that has its stored weights to itself. Its batch must be fixed: after an
  // empty one, XNNPACK loses track of the sizes.
  static std::optional<Filtering> of(const Rewriter& r, const Op& op);

  // The same, or of a DepthwiseConv2d, which then has one group for each channel.
  static std::optional<Filtering> of_any(Rewriter& r, const Op* op);

  Window& window(size_t axis) { return windows.at(axis - 1); }
  const Window& window(size_t axis) const { return windows.at(axis - 1); }
  // Of the result.
  int64_t length(const Rewriter& r, size_t axis) const;
  ValueId emit(Rewriter& r) const;
  // Cuts off the rows and columns that no window reaches, which may hold anything.
  void drop_unread(Rewriter& r);
};

// Position t of the result is the sum of factor * x[t * stride + offset] over the `taps`, which map
// offsets to factors. Outside x are zeros. It is one depthwise node, as a rule.
ValueId filtered(Rewriter& r, ValueId x, size_t axis, const std::map<int64_t, double>& taps,
                 int64_t stride, int64_t count);

// Of one or more terms. The last addition applies the bounds.
ValueId clamped_sum(Rewriter& r, const std::vector<ValueId>& terms,
                    const std::optional<Bounds>& bounds);

}  // namespace modelwhy::passes
