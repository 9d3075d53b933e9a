#pragma once

#include "profile/profile.h"
#include "run/runner.h"

namespace modelwhy {

// Times the load and the calls untraced, for a few seconds; then the ops, in a traced run.
Measurement measure(const Program& program, const Graph& graph, const Values& inputs,
                    const RunOptions& options);

// Times each setting in turns with the others.
std::vector<Variant> sweep(const Program& program, const Values& inputs, RunOptions options,
                           const std::vector<Setting>& settings);

// What a load and two calls add to the peak memory of a fresh process that holds the inputs.
double added_peak_bytes(const Program& program, const Values& inputs, const RunOptions& options);

// Two programs timed in turns on one thread pool.
struct Race {
  int threads = 0;
  Spread speedup;  // of each turn: the first's time over the second's
  double first_ms = 0;
  double second_ms = 0;
  double first_load_ms = 0;
  double second_load_ms = 0;
};

Race race(const Program& first, const Program& second, const Values& inputs,
          const RunOptions& options);

}  // namespace modelwhy
