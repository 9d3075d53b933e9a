#pragma once

#include "cost/coreml/chip.h"
#include "formats/coreml/node.h"

// What the repairs look for, shared with the rules that report it. These may throw NotKnown.
namespace modelwhy::coreml {

// The least that is reported to have hung the Neural Engine's compiler.
constexpr double kLargeActivationBytes = 64e6;

bool cancels(const Node& dequantize, const Node& quantize);

bool has_risky_stride(const Node& max_pool);
// Whether the op is a max pool that is refused or risky, and small ones can stand in for it.
bool has_cascade(const Node& node, const AneLimits& limits);

bool fits_axes(const Ints& shape, const AneLimits& limits);
bool has_long_kernel(const Node& node, const AneLimits& limits);
bool has_long_input(const Node& node, const AneLimits& limits);
bool has_wide_stride(const Node& node);
bool has_constant_indices(const Node& node);
bool is_short_running_sum(const Node& node);
bool is_short_recurrence(const Node& node);
bool broadcasts(const Node& node);
// Whether it repeats only axes of 1.
bool is_stretching_tile(const Node& node);

// As in coremltools' pass scaled_dot_product_attention_sliced_q.
constexpr int64_t kManyQueries = 1280;
bool has_many_queries(const Node& node);

}  // namespace modelwhy::coreml
