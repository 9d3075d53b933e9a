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

void shorten_kernel(Editor& editor, const Node& node, const AneLimits& limits);
void split_into_phases(Editor& editor, const Node& node, const AneLimits& limits);
void convolve_in_pieces(Editor& editor, const Node& node, const AneLimits& limits);
void replace_gather(Editor& editor, const Node& node, const AneLimits& limits);
void broadcast_operands(Editor& editor, const Node& node);
void multiply_by_triangle(Editor& editor, const Node& node);
void count_in_halves(Editor& editor, const Node& node);
void unroll_recurrence(Editor& editor, const Node& node);
void share_heads(Editor& editor, const Node& node);
void expand_sine(Editor& editor, const Node& node);
void palette_as_steps(Editor& editor, const Node& node);

// These return how many ops they changed.
size_t remove_dead_ops(Function& function);
// Moves the wanted ops that need no heavy op's result ahead of the first heavy op.
size_t hoist_prologue(Graph& graph, const std::function<bool(const Node&)>& is_wanted);
size_t compute_in_bands(Function& function, RegionVerifier& checks, const AneLimits& limits);
size_t put_channels_first(Function& function, RegionVerifier& checks, const AneLimits& limits);
// Fixes the inputs at the shapes that the function was lifted with.
size_t freeze(Function& function, RegionVerifier& checks);
size_t rescale_squares(Function& function, RegionVerifier& checks,
                       const std::map<ValueId, Value>& examples);
// `examples` has the tensors to check with, for any of the inputs.
size_t convert_to_fp16(Function& function, RegionVerifier& checks, double tolerance,
                       const std::map<ValueId, Value>& examples);

}  // namespace modelwhy::coreml
