#pragma once

#include "rewrite/weights.h"

namespace modelwhy::passes {

// F(m, r): m outputs of a filter of r taps from m + r - 1 products, by evaluating both as
// polynomials at as many points. Output i is the sum over j of points[j]^i times product j, and the
// last output adds one more product, of the point at infinity.
struct CookToom {
  static constexpr int64_t kMostProducts = 8;  // more points would lose too many digits
  static constexpr size_t kPointOne = 1;       // its product goes into each output once

  CookToom(int64_t outputs, int64_t taps);

  std::vector<double> points;  // 0 and 1 come first, and -p comes right after p
  Matrix of_inputs;            // a row for each product
  Matrix of_taps;
};

}  // namespace modelwhy::passes
