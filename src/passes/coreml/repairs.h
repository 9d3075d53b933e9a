#pragma once

#include "cost/coreml/chip.h"
#include "passes/coreml/editor.h"

// The repairs, one to a file. pipeline.cpp orders them.
namespace modelwhy::coreml {

void drop_copy(Editor& editor, const Node& node);
void cancel_casts(Editor& editor, const Node& node);
void cancel_requantize(Editor& editor, const Node& node);
void cancel_transposes(Editor& editor, const Node& node);
void cascade_pool(Editor& editor, const Node& node, const AneLimits& limits);
void split_layer(Editor& editor, const Node& node, const AneLimits& limits);
void slice_attention(Editor& editor, const Node& node);

// Moves the ops that are not in fp16, and need no heavy op's result, ahead of the first heavy op.
void hoist_prologue(Graph& graph);

// These return how many ops they changed.
size_t remove_dead_ops(Function& function);
// Fixes the inputs at the shapes that the function was lifted with.
size_t freeze(Function& function, RegionVerifier& checks);
// `examples` has the tensors to check with, for any of the inputs.
size_t convert_to_fp16(Function& function, RegionVerifier& checks, double tolerance,
                       const std::map<ValueId, Value>& examples);

}  // namespace modelwhy::coreml
