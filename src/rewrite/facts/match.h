#pragma once

#include <optional>

#include "ir/dataflow.h"
#include "ir/ops/kernel_views.h"

// Questions that many matchers ask.
namespace modelwhy::passes {

// The length of the last axis, or 0.
int64_t width_of(const Value& value);

// f32 or f16, which are what XNNPACK computes with.
bool is_plain_float(const Value& value);
bool is_plain_f32(const Value& value);

// Whether XNNPACK's copying nodes take it.
bool is_movable_by_node(const Value& value);

// The node for an elementwise op's function, whether the op is a node or a kernel. It is None if
// the op does more than that node would: a fused clamp, a factor, quantization.
Xnn function_of(const Graph& graph, const Op& op);

// Whether the op only gives its first input another shape.
bool is_reshaping(const Op& op);
// The value behind any reshapes and plain copies.
ValueId behind_reshapes(const Graph& graph, const Dataflow& flow, ValueId value);

// The number in every element of a constant, or of the result of a fill.
std::optional<double> uniform_value(const Graph& graph, const Dataflow& flow, ValueId value);

// Whether the node repeats its first operand along some axes, which is a product with ones.
bool is_repeating(const Graph& graph, const Dataflow& flow, const Op& op);

// Whether a transpose by `order` moves only axes of size 1.
bool keeps_memory_order(const Ints& shape, const Ints& order);

bool quantizes_activations(const Graph& graph);

}  // namespace modelwhy::passes
