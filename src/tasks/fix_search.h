#pragma once

#include "tasks/fix_blame.h"
#include "tasks/fix_candidate.h"
#include "tasks/fix_choices.h"
#include "tasks/fix_verifier.h"

namespace modelwhy {

// Finds the rebuilt .pte to write: one that passes the check, gains something, and is not clearly
// worse in any method. A pass that stands in the way is left out. What is lossy is done last, to a
// sound repair.
class RepairSearch {
 public:
  RepairSearch(const Model& old_model, const ModelOptions& model_options,
               const FixOptions& options);

  // Fills in the check, the measurements and what was left out. Without a result, it says why in
  // `unchanged_because`. Throws CheckFailed if the check fails and no pass is to blame, or
  // DoesNotFit.
  std::optional<Candidate> run(Repair& repair, const std::optional<tune::PlanFile>& plan);

  // After `run`, of the methods that are language models.
  void time_generation(const Candidate& candidate, Repair& repair) const;

  const CandidateWriter& writer() const { return writer_; }
  const FormChooser& chooser() const { return chooser_; }

 private:
  enum class Goal : uint8_t { Gain, Soundness };

  std::optional<Candidate> exact_repair(Goal goal, Repair& repair);
  std::optional<Candidate> lossy_repair(Repair& repair);
  std::string fault_in_outputs(const Candidate& candidate, Repair::LeftOut& entry, Repair& repair);
  std::string fault_in_costs(const Candidate& candidate, Repair::LeftOut& entry, Repair& repair);
  bool is_smaller(const Candidate& candidate) const;
  bool is_leaner(const Candidate& candidate, size_t method) const;
  double predicted_gain(const Candidate& candidate, size_t method) const;
  bool is_predicted_to_gain(const Candidate& candidate) const;
  bool spare_methods_without_gain(const Candidate& candidate);
  bool passes_check(const Candidate& candidate, Repair& repair);
  std::optional<size_t> measure_peaks(const Candidate& candidate, Repair& repair) const;
  bool fits(const Candidate& candidate, Repair& repair);
  MemoryFit fit_of_old() const;
  std::string time_methods(const Candidate& candidate, Repair& repair) const;

  const Model& old_model_;
  const ModelOptions& model_options_;
  const FixOptions& options_;
  quantize::Allowed lossy_;
  std::vector<Calls> samples_;
  bool is_wanted_;                                    // even without a gain
  bool may_be_slower_ = false;                        // since the old file is past --max-memory
  std::optional<std::pair<Model, MemoryFit>> least_;  // of the candidates that are past it
  RepairVerifier check_;
  CandidateWriter writer_;
  FormChooser chooser_;
  Skips skips_;
  Blame blame_;
};

}  // namespace modelwhy
