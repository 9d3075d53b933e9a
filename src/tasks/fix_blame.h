#pragma once

#include <functional>

#include "tasks/fix_candidate.h"

namespace modelwhy {

// Finds by halving the pass that spoils a candidate, and adds it to `skips`. Where the check
// failed, it is skipped only at the op to blame.
class Blame {
 public:
  using Test = std::function<bool(const Candidate&)>;

  Blame(const Model& old_model, CandidateWriter& writer, Skips& skips)
      : old_model_(old_model), writer_(writer), skips_(skips) {}

  // Blames the first pass that makes a candidate bad, together with those before it. `entry` names
  // the method, or none for all. Returns false if the candidate is bad without any pass.
  bool leave_out_culprit(const Candidate& candidate, Repair::LeftOut entry, const Test& is_bad,
                         Repair& repair);

 private:
  std::optional<OpId> site_to_blame(const std::string& pass, size_t method, const Skips& failing,
                                    const Test& is_bad);
  bool is_good(const Skips& skips, const Test& is_bad);

  const Model& old_model_;
  CandidateWriter& writer_;
  Skips& skips_;
};

}  // namespace modelwhy
