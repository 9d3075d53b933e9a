#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluate/accuracy.h"
#include "quantize/precision.h"

namespace modelwhy {

// A method, or the layers from `first` to `last`, at a precision of the user's choice.
struct Pin {
  std::string text;  // as it was given
  std::string method;
  size_t first = 0;
  size_t last = 0;
  quantize::Precision precision = quantize::Precision::Float;
};

// What a lossy repair gave each layer, and what that cost.
struct Precisions {
  struct Layer {
    std::string method;  // of its first use
    std::string op;      // of the old file: "#12"
    std::string description;
    quantize::Precision precision = quantize::Precision::Float;
    quantize::Precision coarsest = quantize::Precision::Float;  // that it could have had
    bool is_pinned = false;
    // With this layer alone at its coarsest.
    std::optional<double> snr_db;
    double saved_ms = 0;  // predicted
    int64_t saved_bytes = 0;
  };
  struct Method {
    std::string name;
    bool is_made_up = false;
    size_t calibration_samples = 0;
    size_t judged_samples = 0;
  };

  std::vector<Layer> layers;  // users know them by their places here
  std::vector<Method> methods;
  std::vector<Accuracy> outputs;
  Measures limits;  // the user's
  Measures defaults;
};

}  // namespace modelwhy
