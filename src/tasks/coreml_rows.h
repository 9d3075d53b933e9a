#pragma once

#include "cost/coreml/plan.h"
#include "tasks/op_rows.h"

namespace modelwhy {

// Gives the ExecuTorch instructions between the Core ML calls of `program` their predicted times.
// Returns their rows, in order.
std::vector<OpRow> cost_instructions(const Graph& method, const coreml::Program& program,
                                     coreml::Plan& plan);

// A row for each op of `program`. Those that are not Core ML's are taken from `instructions`.
OpTable coreml_op_table(const coreml::Program& program, const coreml::Plan& plan,
                        const coreml::Chip& chip, const std::vector<OpRow>& instructions);

}  // namespace modelwhy
