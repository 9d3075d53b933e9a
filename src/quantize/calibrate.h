#pragma once

#include "quantize/forms.h"

namespace modelwhy::quantize {

struct Calibrated {
  std::vector<Calibration> methods;
  std::map<std::pair<size_t, Precision>, Rounded> weights;  // by layer, for Int4 and Int8

  // Null for a float precision.
  const Rounded* rounded_at(size_t layer, Precision precision) const;
};

// Runs the samples, equalizes, finds ranges and rounds the weights. It takes from each layer's
// ladder what these show to be impossible.
Calibrated calibrate(const std::vector<Graph>& methods, const std::vector<const Bench*>& benches,
                     const Allowed& allowed, std::vector<Layer>& layers);

}  // namespace modelwhy::quantize
