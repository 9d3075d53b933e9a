#pragma once

#include "fit/scheme.h"
#include "passes/pipeline.h"

// Trades a method's time for memory. It comes after all passes, since it fixes the order of ops.
namespace modelwhy::fit {

struct Means {
  bool bands = true;  // and further cuts between calls
  bool tables = true;
};

class Fitter {
 public:
  Fitter(const Graph& method, Target target, const Means& means = {});

  // As the writer would do it. If that takes more than `most_bytes`, with transient tables.
  Scheme plain(int64_t most_bytes = INT64_MAX) const;
  // The fastest that takes at most so much, or else one that takes about the least.
  Scheme within(int64_t most_bytes);
  // The one that takes least of those that are predicted to cost no time.
  Scheme costless();

  bool is_plain(const Scheme& scheme) const;
  std::vector<passes::PassResult> passes_in(const Scheme& scheme) const;
  const Graph& graph() const { return graph_; }

 private:
  void survey();

  Graph graph_;
  Target target_;
  Means means_;
  std::vector<Step> plain_;
  std::vector<std::vector<Step>> ways_;
};

}  // namespace modelwhy::fit
