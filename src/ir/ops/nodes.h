#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

// XNNPACK's nodes as ops. The type is the schema's name without "XNN". Inputs and outputs are in
// the schema's order, attributes have its names, and a fused clamp is "output_min", "output_max".
namespace modelwhy::executorch {

constexpr std::string_view kXnnpackBackend = "XnnpackBackend";
constexpr size_t kMaxXnnRank = 6;
constexpr size_t kMaxConcatInputs = 5;
constexpr std::string_view kFlags = "flags";
constexpr int64_t kTransposedWeightFlag =
    1;  // FullyConnected: [in, out]; BatchMatrixMultiply: [n, k]
constexpr int64_t kAlignCornersFlag = 8;
constexpr int64_t kKeepDimsFlag = 0x40;

const OpDef* find_node_type(std::string_view type);
// The likeliest type behind an event such as "Add (ND) #1".
const OpDef* find_traced_type(std::string_view event);

// An op of a known type, with no outputs yet.
Op xnn_op(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs = {});

// The shape of a node's outputs, as XNNPACK derives it on each call.
Ints node_output_shape(const Graph& graph, const Op& op);

// Fails if a node has too few or too many operands.
void verify_operands(const Op& node);

int64_t flags_of(const Op& op);
bool has_fused_clamp(const Op& op);

// Whether XNNPACK repacks input `slot` when it loads, and lets the original go.
bool is_packed_at_load(const Graph& graph, const Op& op, size_t slot);

// Dynamically quantized values carry scales that no ExecuTorch tensor has room for.
bool cannot_leave_delegate(const Value& value);

}  // namespace modelwhy::executorch
