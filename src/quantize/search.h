#pragma once

#include <functional>

#include "quantize/prices.h"

namespace modelwhy::quantize {

// How one method is judged.
struct Judge {
  std::vector<size_t> layers;  // that it uses
  // Whether each layer's harm is measured even if all pass together.
  bool studies_all = true;
  // What `excess_of` gives, on the samples that are held back.
  std::function<double(const Assignment&)> excess;
  // For each switch, the noise when that layer alone has that precision.
  std::function<std::vector<double>(const std::vector<Switch>&)> harms;
};

struct Decision {
  Assignment assignment;
  // Of each layer at the coarsest precision that it may have, if that was measured: the largest
  // over its methods.
  std::vector<std::optional<double>> harms;
};

// Gives what would really be built for an assignment.
using Settle = std::function<Assignment(Assignment)>;

// Finds about the cheapest precisions at which every method passes. `options` are, for each layer,
// those that it may be given. With `seeks_bargains`, it also raises any layer for which that buys
// much accuracy for little.
Decision search_precisions(const std::vector<Judge>& judges, const std::vector<Prices>& options,
                           const Settle& settled, bool seeks_bargains);

}  // namespace modelwhy::quantize
