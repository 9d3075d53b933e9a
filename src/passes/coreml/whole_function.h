#pragma once

#include <functional>

#include "formats/coreml/write/function.h"
#include "passes/coreml/region_verifier.h"

namespace modelwhy::coreml {

using Tensors = std::map<ValueId, Value>;

// The arrays that are named as inputs, in the types of those.
Tensors inputs_in(const Graph& graph, const std::vector<Value>& arrays);
// For the inputs that `given` lacks. Integers may be indices or masks, so they are 0 or 1.
Tensors with_made_up_inputs(const Function& function, Tensors given, uint64_t seed = 0);

// With every fp16 result widened, which is only fit to be evaluated.
Graph in_fp32(Graph graph);

// What an op that the evaluator lacks does.
enum class Gaps : uint8_t {
  Fail,
  MakeUp,  // it gives random numbers, the same in any graph that has it
};
// Is shown each op after it has run, and may change what it gave.
class Run;
using Watcher = std::function<void(const Op&, Run&)>;
// The outputs of one call in the reference evaluator, and then its states.
std::vector<Value> run_function(const Graph& graph, const Tensors& inputs, Gaps gaps,
                                const Watcher& watch = {});

// Throws Mismatch unless `repaired`, which was made of `old` by edits, gives its results up to
// rounding.
void check_whole(const Function& old, const Function& repaired, const Tensors& examples,
                 RegionVerifier& checks);

}  // namespace modelwhy::coreml
