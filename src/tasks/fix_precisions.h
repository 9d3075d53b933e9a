#pragma once

#include "quantize/search.h"
#include "tasks/fix.h"
#include "tasks/fix_samples.h"

namespace modelwhy {

// Gives the layers of an exact repair the coarsest precisions at which the samples pass.
class PrecisionChooser {
 public:
  // `exact` are the repaired methods, which are the reference from here on.
  PrecisionChooser(const Model& old_model, const ModelOptions& model_options,
                   const FixOptions& options, const quantize::Allowed& allowed,
                   std::vector<Graph> exact, std::vector<Calls> given, RepairVerifier& check);

  // Whether any layer could have been narrowed, and whether any was.
  bool had_choice() const;
  bool is_lossy() const;
  Graph method(size_t index) const;
  std::vector<passes::PassResult> passes(size_t method) const;
  std::vector<std::string> notes() const;

  // Runs the samples that were held back on the file that holds these methods. Nothing if it is
  // past a limit.
  std::optional<Precisions> judge(const Model& file);

 private:
  std::vector<Accuracy> accuracy_for(size_t method, const Calls& outputs);
  void apply_pins();
  quantize::Judge judge_of(size_t method);
  Precisions::Layer describe(size_t index) const;

  const Model& old_model_;
  const ModelOptions& model_options_;
  const FixOptions& options_;
  quantize::Allowed allowed_;
  Measures defaults_;
  std::vector<std::unique_ptr<quantize::Bench>> benches_;
  std::vector<Calls> expected_;
  std::vector<std::vector<Meaning>> meanings_;
  std::optional<quantize::Quantizer> quantizer_;
  std::vector<quantize::Prices> prices_;
  std::vector<quantize::Prices> choices_;  // those that gain something, or that a pin leaves
  std::vector<bool> is_pinned_;
  quantize::Decision decision_;
};

}  // namespace modelwhy
