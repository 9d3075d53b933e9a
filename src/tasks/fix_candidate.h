#pragma once

#include "target/target.h"
#include "tasks/fix.h"

namespace modelwhy {

using Skips = std::vector<passes::Skip>;  // by method

// A rebuilt .pte, read back from its file.
struct Candidate {
  Model model;
  std::vector<std::vector<passes::PassResult>> passes;  // of each method

  std::vector<llm::Prefill> prefills;
  std::vector<std::string> notes;
  std::vector<BandedRun> bands;
  bool is_least = false;  // under --max-memory: no file of these methods takes less
  double slowdown = 1;    // predicted, of what saves memory

  // Whether it gains where no prediction or clock of ours looks: on short inputs, or elsewhere.
  bool has_unseen_gain(size_t method) const;
  std::vector<passes::Plan> chosen;  // of each method

  // Of all methods, in their order.
  std::vector<passes::PassResult> all_passes() const;
};

int64_t predicted_peak(const Model& model, size_t method);

// Rebuilds one .pte, as often as it takes to find what to leave out. Its choices follow from the
// file alone, so the same model gives the same bytes.
class CandidateWriter {
 public:
  CandidateWriter(const Model& old_model, const ModelOptions& model_options,
                  const FixOptions& options);

  // The file of the candidate before it is deleted.
  Candidate write(const Skips& skips);
  // The same, with these in place of its methods.
  Candidate write(const Skips& skips, std::vector<Graph> methods);

  // Later candidates give the method's layers these forms.
  void set_plan(size_t method, passes::Plan plan);
  // The method as it would be written, and what became of it. It is valid until the next call.
  const Graph& graph_of(size_t method, const passes::Skip& skip) {
    return simplified(method, skip).graph;
  }
  const passes::Ledger& ledger_of(size_t method, const passes::Skip& skip) {
    return simplified(method, skip).outcome.ledger;
  }

  // Where `pass` rewrites a method with this left out. It writes no file.
  std::vector<OpId> sites_of(const std::string& pass, size_t method, const passes::Skip& skip);

  int runtime_minor() const { return pass_options_.runtime_minor; }
  bool may_add_xnnpack() const { return pass_options_.allow_xnnpack; }
  // How many layers compute their weights on every call, because storing them takes too much room.
  size_t unstored_weights() const;
  // The costly ops that the passes decline, and any faults of theirs.
  void add_refusals(Repair& repair) const;
  // The size of the old file, with the weights that move into the new one.
  int64_t old_bytes() const { return old_bytes_; }
  int64_t most_bytes() const;
  // What a method's peak of memory may grow by.
  int64_t spare_memory(int64_t old_peak) const;
  // How much more than that it may take, by a prediction. Negative if it takes less.
  int64_t predicted_excess(const Candidate& candidate, size_t method) const;

  // The method measured this much over its limit, where none was predicted. Later candidates save
  // that, and some more. Returns false if that was tried before.
  bool correct_prediction(const Candidate& candidate, size_t method, int64_t excess);
  // Later candidates take at least this much less than the last one.
  void save_more(int64_t bytes) { working_limit_ = last_estimate_ - bytes; }
  void forget_measurements() { working_limit_ = INT64_MAX; }

 private:
  struct Simplified {
    std::optional<passes::Skip> skip;
    Graph graph;
    passes::Outcome outcome;
    size_t unstored_weights = 0;
  };

  const Simplified& simplified(size_t method, const passes::Skip& skip);
  Model written(std::vector<Graph> methods);
  void repair_decoders(Candidate& candidate, std::vector<Graph>& methods, const Skips& skips) const;
  void save_memory(Candidate& candidate, const std::vector<Graph>& methods, Skips skips);

  const Model& old_model_;
  const FixOptions& options_;
  RunOptions run_;
  Model source_;
  passes::Options pass_options_;
  Target target_;
  int64_t old_bytes_ = 0;
  int64_t working_limit_ =
      INT64_MAX;  // for the estimates of schemes, once a measurement has corrected them
  int64_t last_estimate_ = 0;
  std::map<size_t, int64_t> unpredicted_;  // bytes of the peak, by method
  std::vector<passes::Plan> plans_;
  std::vector<Simplified> latest_;
  std::vector<passes::Ledger> first_ledgers_;  // before anything was left out
  TempDir scratch_;
  std::string path_;
};

}  // namespace modelwhy
