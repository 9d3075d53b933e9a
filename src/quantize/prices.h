#pragma once

#include <map>

#include "quantize/quantizer.h"
#include "target/target.h"

namespace modelwhy::quantize {

struct Price {
  double ms = 0;  // predicted, for one call of each method
  int64_t bytes = 0;
  // The share that those are of the coarsest model's time, plus that of its size.
  double cost = 0;
};

using Prices = std::map<Precision, Price>;

// For each layer, at each step of its ladder.
std::vector<Prices> prices_of(const Quantizer& quantizer, size_t methods, const Target& target);

}  // namespace modelwhy::quantize
