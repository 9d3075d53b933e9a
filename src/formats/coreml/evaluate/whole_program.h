#pragma once

#include <vector>

#include "formats/coreml/program.h"

// One call of a whole ML Program in the reference evaluator, with its states at zero. The program
// must have been read with its weights. Both functions fail with the reason, such as a missing op.
namespace modelwhy::coreml {

// What an app passes, in the order of the model's description.
std::vector<Input> fed_inputs(const Program& program);

// `inputs` are in that order, of any type. The outputs have their names.
std::vector<Value> evaluate_program(const Program& program, const std::vector<Value>& inputs);

// For the method of a .pte that `program` was read from.
std::vector<Value> evaluate_calls(const Graph& method, const Program& program,
                                  const std::vector<Value>& inputs);

}  // namespace modelwhy::coreml
