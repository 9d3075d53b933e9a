#pragma once

#include "tasks/fix_candidate.h"
#include "tasks/fix_verifier.h"
#include "tune/clock.h"
#include "tune/plan_file.h"
#include "tune/selection.h"

namespace modelwhy {

// The plan that `options` name, if they ask to follow one. Fails if it is for another model.
std::optional<tune::PlanFile> plan_to_follow(const Model& model, const ModelOptions& model_options,
                                             const FixOptions& options);

// Gives the layers of a repair their forms: by a clock, by a target's table, or as a plan says.
class FormChooser {
 public:
  FormChooser(const Model& old_model, const ModelOptions& model_options, const FixOptions& options,
              CandidateWriter& writer, RepairVerifier& check);

  // Sets the writer's plans, unless the options ask for no choice.
  void choose(const Skips& skips, const std::optional<tune::PlanFile>& plan);

  // These choose again, after a candidate was too inexact or too large in a method, or in any if
  // none is named. They return false if there is nothing left to give up.
  bool take_more_exact(size_t method, const Skips& skips);
  bool take_smaller(std::optional<size_t> method, const Skips& skips);

  // Chooses again, once, for --max-memory: the forms under which each method comes nearest to it.
  // Returns false if that is no change.
  bool take_leanest(const Skips& skips);

  // Whether its choices are for some other machine, so that this one's clock has no say.
  bool is_for_elsewhere() const { return choices_.by == "target" || choices_.by == "plan"; }
  // Of the forms that the candidate has.
  Choices choices_of(const std::optional<Candidate>& candidate) const;
  tune::PlanFile plan_of(const std::optional<Candidate>& candidate) const;

 private:
  struct Method {
    std::vector<tune::Trial> trials;
    tune::Room room;
    tune::Selection selection;
    std::optional<TimeChange> gain;
  };

  void follow(const tune::PlanFile& plan, size_t index);
  void survey(const Skips& skips);
  void settle(size_t index, const Skips& skips);
  void confirm(size_t index, const Skips& skips, const std::vector<tune::Selection>& selections);

  const Model& old_model_;
  const ModelOptions& model_options_;
  const FixOptions& options_;
  CandidateWriter& writer_;
  RepairVerifier& check_;
  Target target_;
  std::vector<Method> methods_;
  Choices choices_;
};

}  // namespace modelwhy
