#pragma once

#include "cost/roofline.h"
#include "device/generation.h"
#include "rules/finding.h"
#include "tasks/op_rows.h"
#include "tasks/open.h"
#include "tasks/whole.h"

namespace modelwhy {

struct Subject;

struct Profile {
  Overview overview;
  Measurement measurement;
  OpTable ops;
  std::optional<Roofline> roofline;
  std::vector<Finding> findings;       // of the run, not of the model
  std::vector<Generation> generation;  // one, for a language model
};

// The options with the runner chosen: the bundled one lacks most custom ops.
RunOptions run_options_for(const Graph& method, const ModelOptions& options);

// Runs the methods of one model, and measures this machine's limits once for all of them.
class Profiler {
 public:
  // Fails, naming the file and the cause, if the method does not run here.
  Profile run(const Model& model, const Graph& method, const Values& inputs,
              const ModelOptions& options);

 private:
  std::optional<PeakRates> limits_;
};

std::optional<LanguageModel> language_model_of(const Subject& subject);
// Of these methods in turns. Empty unless all are language models.
std::vector<Generation> generation_of(const std::vector<const Subject*>& subjects);

// A method that does not run is left out with a warning, unless none runs.
Whole<Profile> profile(const ModelOptions& options);

}  // namespace modelwhy
