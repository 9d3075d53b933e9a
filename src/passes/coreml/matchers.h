#pragma once

#include "coreml/node.h"
#include "cost/coreml/chip.h"

// What the repairs look for, shared with the rules that report it. These may throw NotKnown.
namespace modelwhy::coreml {

bool cancels(const Node& dequantize, const Node& quantize);

bool has_risky_stride(const Node& max_pool);
// Whether the op is a max pool that is refused or risky, and small ones can stand in for it.
bool has_cascade(const Node& node, const Limits& limits);

// Whether the op is a linear or a convolution with too many outputs, whose weight can be cut.
// `expansion` is the op that gives the weight, if any does.
bool can_split_layer(const Node& node, const std::optional<Node>& expansion, const Limits& limits);

bool has_many_queries(const Node& node);
bool can_slice_attention(const Node& node);

}  // namespace modelwhy::coreml
