#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/runner.h"
#include "evaluate/accuracy.h"

namespace modelwhy {

// How two files of one network drift apart, layer by layer.
struct Parting {
  struct Layer {
    std::string first;   // "#3 Conv2d"
    std::string second;  // its twin in the other file
    double snr_db = 0;   // of its result, where the next layer reads that
  };

  std::string method;
  std::vector<Layer> layers;       // in the first file's order
  std::optional<size_t> earliest;  // that differs by more than rounding
  std::optional<size_t> steepest;  // that takes the most off the signal to noise
};

struct RunnableMethod {
  const Model& model;
  const Graph& graph;
  Calls samples;
  RunOptions run;
};

// `output_snr_db` stands for the last layer. It has no layers if none can be paired.
Parting parting_of(const RunnableMethod& first, const RunnableMethod& second, double output_snr_db);

}  // namespace modelwhy
