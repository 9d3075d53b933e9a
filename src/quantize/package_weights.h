#pragma once

#include <memory>

#include "formats/coreml/write/function.h"
#include "passes/coreml/whole_function.h"
#include "quantize/precision.h"
#include "quantize/quantizer.h"

namespace modelwhy::quantize {

// The stored weights of one function of a Core ML package, compressed with a scale for each output
// channel, which is all that the Neural Engine takes.
class PackageWeights {
 public:
  struct Weight {
    ValueId id = kNoValue;
    std::string op;  // the name of its first user
    std::string description;
    std::vector<Precision> ladder;
  };
  // By the bytes of a weight, what an earlier function made of it, so that it stays shared.
  struct Steps {
    Value data;
    Value scales;
  };
  using Shared = std::map<std::pair<const uint8_t*, Precision>, Steps>;

  PackageWeights(const coreml::Function& function, const Allowed& allowed, Shared& shared);
  ~PackageWeights();

  const std::vector<Weight>& weights() const { return weights_; }
  // For the runs on samples whose inputs then steer the rounding.
  coreml::Watcher watcher(size_t samples);
  // With a precision for each of `weights()`.
  coreml::Function build(const Assignment& assignment);

 private:
  class Rows;
  const Steps& steps_of(size_t index, Precision precision);

  const coreml::Function& function_;
  Shared& shared_;
  std::vector<Weight> weights_;
  std::unique_ptr<Rows> rows_;
};

}  // namespace modelwhy::quantize
