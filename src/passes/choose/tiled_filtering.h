#pragma once

#include <functional>

#include "rewrite/convolution.h"

namespace modelwhy::passes {

// Winograd's method along one axis of a convolution.
struct Tiling {
  size_t axis = 1;
  int64_t tile = 2;  // how many outputs are computed together
  bool is_grouped =
      false;  // the products are the groups of one convolution: fewer nodes, more copies

  // The most products that a tile needs of any part of the filter. 0 if the window cannot be tiled.
  int64_t products(const Window& window) const;
  // Its multiplications, as a share of the direct form's.
  double share(const Window& window, int64_t length) const;

  // `finish` builds the convolutions that are left, which have one tap on this axis as a rule.
  using Finish = std::function<ValueId(const Filtering&)>;
  ValueId build(Rewriter& r, const Filtering& conv, const Finish& finish) const;
};

}  // namespace modelwhy::passes
