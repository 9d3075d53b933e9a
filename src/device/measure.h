#pragma once

#include "device/runner.h"
#include "profile/profile.h"

namespace modelwhy {

// Times the load and the calls untraced, for a few seconds; then the ops, in a traced run.
Measurement measure(const MethodFile& program, const Graph& graph, const Values& inputs,
                    const RunOptions& options);

// Times each setting in turns with the others.
std::vector<Variant> sweep(const MethodFile& program, const Values& inputs, RunOptions options,
                           const std::vector<Setting>& settings);

struct PeakMemory {
  int64_t idle_bytes = 0;   // of a fresh process
  int64_t added_bytes = 0;  // by a load and two calls, to one that holds the inputs
};
PeakMemory measure_memory(const MethodFile& program, const Values& inputs,
                          const RunOptions& options);

}  // namespace modelwhy
