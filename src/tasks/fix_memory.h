#pragma once

#include <optional>

#include "fit/fitter.h"
#include "passes/pipeline.h"
#include "size/memory.h"
#include "tasks/memory_fit.h"

namespace modelwhy {

// Gives the methods of one repair the schemes under which they take less memory.
class MemorySaver {
 public:
  // `plain` holds `methods`, as they are written without it. All three must outlive it.
  MemorySaver(const Model& plain, const std::vector<Graph>& methods,
              const std::vector<passes::Skip>& skips, Target target);

  // What costs no time, and then transient tables until the method takes `excess_bytes` less.
  void save_cheaply(size_t method, int64_t excess_bytes);
  // The fastest schemes under which all methods together are estimated to take at most so much.
  // Returns the estimate, which is more if no schemes can.
  int64_t fit_all(int64_t most_bytes);

  bool has_changes() const;
  std::vector<Graph> methods() const;
  std::vector<passes::PassResult> passes_of(size_t method) const;
  std::vector<BandedRun> banded_runs() const;
  double predicted_slowdown() const;

 private:
  struct Method {
    size::Memory memory;
    std::optional<fit::Fitter> fitter;
    std::optional<fit::Scheme> scheme;
  };

  fit::Fitter& fitter_of(size_t method);

  const std::vector<Graph>& graphs_;
  const std::vector<passes::Skip>& skips_;
  Target target_;
  std::vector<Method> methods_;
};

}  // namespace modelwhy
