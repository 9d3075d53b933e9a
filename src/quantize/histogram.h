#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/ops/views.h"
#include "quantize/matrix.h"

namespace modelwhy::quantize {

// How often a tensor held numbers of each size. A bin is 3% wide, so no range is needed beforehand.
class Histogram {
 public:
  void add(const Matrix& numbers);

  // The range whose 256 steps give the least squared error after `function`, which is what reads
  // the tensor. It holds 0. Nothing if the tensor held only zeros, or what is not finite.
  std::optional<Bounds> best_range(const std::function<double(double)>& function) const;

 private:
  std::vector<uint64_t> counts_;
  float lowest_ = 0;
  float highest_ = 0;
};

}  // namespace modelwhy::quantize
