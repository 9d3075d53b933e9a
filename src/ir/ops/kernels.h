#pragma once

#include <string>
#include <string_view>

#include "ir/op.h"

namespace modelwhy::executorch {

// What is known of one of ExecuTorch's kernels.
struct Kernel {
  std::string_view name;  // "aten::add.out"
  Kind kind;
  // Its leading arguments, in schema order. A .pte gives positions only.
  std::string_view arguments;
  // The XNNPACK node for the same elementwise function, if there is one.
  std::string_view node;
};

const Kernel* find_kernel(std::string_view name);
// The first that is known, of any overload.
const Kernel* find_kernel_of_type(const std::string& type);
// The first that an elementwise XNNPACK node of this type stands for.
const Kernel* find_kernel_of_node(std::string_view node);

// "aten::_softmax.out" gives "_softmax".
std::string kernel_type(std::string_view name);

// Whether the kernel only computes its outputs, and the same ones each time.
bool is_pure_kernel(std::string_view name);

// Whether it writes into its first argument.
bool is_in_place_kernel(std::string_view name);

// Prim ops are part of every runtime, however selective its build.
bool is_prim_op(std::string_view name);

// Whether the optimized kernel library has a vectorised version.
bool is_optimized_kernel(const Op& op);

constexpr std::string_view kViewKernel = "executorch_prim::et_view.default";

}  // namespace modelwhy::executorch
