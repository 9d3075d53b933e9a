#include "ir/ops/table.h"

namespace modelwhy {
namespace {

constexpr OpDef kKernelRows[] = {
#define KERNEL(code, full_name, family, names, ...) \
  {.name = (full_name),                             \
   .kind = Kind::family,                            \
   .arguments = (names),                            \
   .aten = Aten::code,                              \
   __VA_ARGS__},
#include "ir/ops/kernels.inc"
#undef KERNEL
};

constexpr OpDef kNodeRows[] = {
#define NODE(code, family, names, ...) \
  {.name = #code, .kind = Kind::family, .arguments = (names), .xnn = Xnn::code, __VA_ARGS__},
#include "ir/ops/nodes.inc"
#undef NODE
};

}  // namespace

std::span<const OpDef> kernel_definitions() { return kKernelRows; }
std::span<const OpDef> node_definitions() { return kNodeRows; }

const OpDef& definition_of(Xnn node) {
  return node == Xnn::None ? kUnknownOp : kNodeRows[static_cast<size_t>(node) - 1];
}

}  // namespace modelwhy
