#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "evaluate/error.h"
#include "verify/calls.h"
#include "verify/perturbed.h"
#include "verify/player.h"
#include "verify/reach.h"

namespace modelwhy {

// What a method of the old file returns, and how far each result can be trusted.
class Reference {
 public:
  struct Record {
    TrialCall call;
    Values outputs;
    std::vector<ErrorMeasure> measures;  // for each output

    std::optional<Values> rewritten;
    size_t rounds = 0;                      // of perturbations, which `noise` is the largest of
    std::vector<std::vector<float>> noise;  // for each output and element, as an error
    std::optional<bool> overflows;
    std::optional<Values> exact;
  };

  // Makes the calls, in order, and leaves out those that the method refuses. Fails if it does not
  // load, or refuses inputs that the user gave. `program` runs `graph`, a method of `model`.
  Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options,
            const std::optional<TrialCall>& example, Extent extent);

  // Makes just these calls, which must not be refused. Each but the first is first shown to
  // `follow`, with its number and the record of the one before.
  Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options,
            std::vector<TrialCall> calls,
            const std::function<void(const Record&, size_t, Values&)>& follow);

  const Graph& graph() const { return graph_; }
  const MethodFile& program() const { return program_; }
  Player& player() { return player_; }
  // Holds the results of the last file that was compared.
  Shelf& trial_shelf() { return trial_shelf_; }
  void rest() const;
  const std::vector<Coarseness>& coarseness() const { return coarseness_; }
  const std::vector<Record>& records() const { return records_; }
  const TrialCall& largest_call() const;  // there must be one
  size_t refused() const { return refused_; }
  size_t timed_out() const { return timed_out_; }
  const std::string& first_refusal() const { return first_refusal_; }

  // Adds one round to the noise of these calls, which must have had equally many. The noise is the
  // old file's own rounding error. It is run with its inputs and weights perturbed one way and the
  // other: the true result lies midway between those two, however steep the function, so what is
  // left over is rounding, or a jump that a last bit decides. All three runs are of files that we
  // write, so that a fault of our reader or writer is no part of the noise.
  void add_noise(const std::vector<size_t>& calls);

  // The results of the old graph as we write it.
  const Values& rewritten(size_t call);

  // The results of a call in double precision, or none if they cannot be had.
  const Values& exact(size_t call);

  // Whether a value inside the method overflows in this call. Then nothing is promised.
  bool overflows(size_t call);

 private:
  Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options);

  void record(std::vector<TrialCall> calls);
  void add_measures();
  // Gives no results for a call that fails.
  std::vector<Values> replay(Graph variant, const std::vector<size_t>& calls,
                             const std::optional<Perturbation>& perturbation);

  const Model& model_;
  Graph graph_;
  MethodFile program_;
  Player player_;
  Shelf shelf_;
  Shelf trial_shelf_;
  bool has_states_;
  std::vector<Coarseness> coarseness_;
  std::vector<Record> records_;
  size_t refused_ = 0;
  size_t timed_out_ = 0;
  int64_t too_many_elements_ = INT64_MAX;  // of a call that timed out for its size
  std::string first_refusal_;
};

}  // namespace modelwhy
