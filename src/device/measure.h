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

// What a load and two calls add to the peak memory of a fresh process that holds the inputs.
double added_peak_bytes(const MethodFile& program, const Values& inputs, const RunOptions& options);

}  // namespace modelwhy
