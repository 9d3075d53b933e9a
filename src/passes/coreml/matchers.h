#pragma once

#include "cost/coreml/chip.h"
#include "formats/coreml/node.h"

// What the repairs look for, shared with the rules that report it. These may throw NotKnown.
namespace modelwhy::coreml {

bool cancels(const Node& dequantize, const Node& quantize);

bool has_risky_stride(const Node& max_pool);
// Whether the op is a max pool that is refused or risky, and small ones can stand in for it.
bool has_cascade(const Node& node, const AneLimits& limits);

// As in coremltools' pass scaled_dot_product_attention_sliced_q.
constexpr int64_t kManyQueries = 1280;
bool has_many_queries(const Node& node);

}  // namespace modelwhy::coreml
