#pragma once

#include "quantize/bench.h"
#include "tasks/fix_verifier.h"

namespace modelwhy {

// By method, what --inputs holds for it. Fails on a sample that does not fit, or has a NaN.
std::vector<Calls> given_samples(const Model& model, const ModelOptions& options);

// A bench for each of the exact `methods` that is `wanted`, and null for the others. A method that
// was given no samples gets made-up ones, in which the outputs of other methods stand for inputs of
// their type, as an encoder's do for its decoder.
std::vector<std::unique_ptr<quantize::Bench>> benches_for(
    const Model& model, const ModelOptions& options, const std::vector<Graph>& methods,
    const std::vector<bool>& wanted, std::vector<Calls> given, RepairVerifier& check);

}  // namespace modelwhy
