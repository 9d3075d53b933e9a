#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"
#include "ir/op.h"

namespace modelwhy::executorch {

// Nothing unless its arguments are known.
const OpDef* find_kernel(std::string_view name);
// The first that is known, of any overload.
const OpDef* find_kernel_of_type(const std::string& type);
// The first that an elementwise XNNPACK node of this type stands for.
const OpDef* find_kernel_of_node(Xnn node);

// With no operands yet. A kernel that has no row gets that of its traits, if any.
Op kernel_op(const std::string& name);

// An op that gives `source` the type of `view`, with no instruction.
Op view_op(ValueId source, ValueId view);
// An op with no instruction, whose operands are planned end to end, where its result is.
Op join_op(std::vector<ValueId> parts, ValueId whole);

// "aten::_softmax.out" gives "_softmax".
std::string kernel_type(std::string_view name);

// Whether the kernel only computes its outputs, and the same ones each time.
bool is_pure_kernel(std::string_view name);

// Whether it is one of ExecuTorch's ops for language models that the bundled runner has a kernel
// for.
bool is_bundled_llm_op(std::string_view name);
// Whether the bundled runner takes this use of one.
bool has_stand_in(const Graph& graph, const Op& op);

// Whether it writes into its first argument.
bool is_in_place_kernel(std::string_view name);

// Prim ops are part of every runtime, however selective its build.
bool is_prim_op(std::string_view name);

// Whether the optimized kernel library has a vectorised version.
bool is_optimized_kernel(const Op& op);

constexpr std::string_view kViewKernel = "executorch_prim::et_view.default";

}  // namespace modelwhy::executorch
