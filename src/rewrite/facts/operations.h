#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "analysis/work.h"
#include "ir/graph.h"
#include "ir/ops/kernel_views.h"

// What the analyses of numbers ask about an op, whether it is a kernel or a node.
namespace modelwhy::passes {

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// An argument that is absent, or known only at run time, gives `otherwise`.
inline double literal_or(const Op& op, std::string_view name, double otherwise) {
  return literal_in(op, name).value_or(otherwise);
}

// Whether it holds integers or booleans that stand for themselves.
inline bool is_discrete(const Value& value) {
  return value.dtype <= DType::F64 && !is_float(value.dtype) && !value.quantization;
}

// Whether the op's results are only elements of its operands.
inline bool only_picks(const Op& op) {
  return op.moves_bytes() || op.kind == Kind::View || op.kind == Kind::Where ||
         op.kind == Kind::Move;
}

// Whether input `slot` is the stored matrix or filter of a product.
inline bool is_stored_weight(const Graph& graph, const Op& op, size_t slot) {
  const Value& value = graph[op.inputs[slot]];
  return is_matmul_or_conv(op.kind) &&
         (value.is_constant() || value.storage == Storage::External) && value.rank() >= 2 &&
         op.inputs[slot] != op.input("bias");
}

}  // namespace modelwhy::passes
