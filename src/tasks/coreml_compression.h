#pragma once

#include "quantize/package_weights.h"
#include "quantize/search.h"
#include "tasks/fix.h"

namespace modelwhy {

// Compresses the weights of a package's functions, as far as the tolerance allows on their samples.
class Compressor {
 public:
  // `samples` is by function. Each has its arrays named as the inputs are.
  Compressor(const ModelOptions& model_options, const FixOptions& options,
             std::map<std::string, Calls> samples);

  // Returns how many weights it changed.
  size_t compress(coreml::Function& function);
  // After all functions. Fails if a pin or a limit named nothing.
  void report(Repair& repair) const;

 private:
  std::vector<quantize::Prices> options_for(const coreml::Function& function,
                                            const quantize::PackageWeights& weights);

  const ModelOptions& model_options_;
  const FixOptions& options_;
  quantize::Allowed allowed_;
  std::map<std::string, Calls> samples_;
  quantize::PackageWeights::Shared shared_;
  std::map<const uint8_t*, quantize::Precision> settled_;  // by an earlier function
  Precisions result_;
};

}  // namespace modelwhy
