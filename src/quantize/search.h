#pragma once

#include "quantize/prices.h"

namespace modelwhy::quantize {

// How one method is judged.
struct Judge {
  const Bench* bench = nullptr;  // null if it has no layers
  // What `excess_of` gives for a form of the method, on the samples that are held back.
  std::function<double(const Graph&)> excess;
};

struct Decision {
  Assignment assignment;
  // Of each layer at the coarsest precision that it may have, if that was measured: the largest
  // over its methods.
  std::vector<std::optional<double>> harms;
};

// Finds about the cheapest precisions at which every method passes. `options` are, for each layer,
// those that it may be given. With `seeks_bargains`, it also raises any layer for which that buys
// much accuracy for little.
Decision search_precisions(const Quantizer& quantizer, const std::vector<Judge>& judges,
                           const std::vector<Prices>& options, bool seeks_bargains);

}  // namespace modelwhy::quantize
