#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The ops of a .pte, each defined by one row of kernels.inc or nodes.inc. An op's kind names its
// family, which decides how its result is inferred (nodes.cpp) and its work counted (analysis/).
namespace modelwhy {

// What an op does, whatever its format calls it.
enum class Kind : uint8_t {
  Other,
  // Arithmetic
  Unary,
  Binary,
  Compare,
  Where,
  Cast,
  Convolution,
  Linear,
  MatMul,
  Pool,
  Reduce,
  Softmax,
  Norm,
  Resize,
  // Moving bytes
  Copy,
  Reshape,
  Transpose,
  Slice,
  Concat,
  Pad,
  Expand,
  Gather,
  Scatter,
  Fill,
  // No work of their own
  View,    // the same memory under another shape
  Join,    // tensors that lie end to end in memory, as one
  Scalar,  // arithmetic on sizes
  Label,   // where jumps land
  Jump,
  Move,  // makes its output another name for its input
  Free,
  Delegate,  // a call whose contents are not read
};

// "convolution"
std::string_view name_of(Kind kind);

enum class Aten : uint8_t {
  None,
#define KERNEL(code, ...) code,
#include "ir/ops/kernels.inc"
#undef KERNEL
};

enum class Xnn : uint8_t {
  None,
#define NODE(code, ...) code,
#include "ir/ops/nodes.inc"
#undef NODE
};

// A kernel also has those of its `function`.
enum Trait : uint8_t {
  kExact = 1,      // a unary function that XNNPACK does not approximate
  kRounds = 2,     // its result jumps at some inputs
  kMagnifies = 4,  // it tells a denormal from zero
  kBounded = 8,    // its result is between -1 and 1
  kQuantizes = 16,
  kDequantizes = 32,
  kReadsOnlySizes = 64,
};

struct OpDef {
  std::string_view name;  // "aten::add.out", "Add"
  Kind kind = Kind::Other;
  std::string_view arguments;
  Aten aten = Aten::None;
  Xnn xnn = Xnn::None;
  std::string_view also;     // the names of further overloads with those arguments
  Xnn function = Xnn::None;  // of a kernel: the node for the same elementwise function
  unsigned traits = 0;
  std::string_view trace_name;  // how XNNPACK's profiler begins a node's name
  int since_minor = 0;          // the first ExecuTorch 1.x that has the node

  bool is(Aten code) const { return aten == code; }
  bool is(Xnn code) const { return xnn == code; }
};

inline constexpr OpDef kUnknownOp;

std::span<const OpDef> kernel_definitions();
std::span<const OpDef> node_definitions();
const OpDef& definition_of(Xnn node);

}  // namespace modelwhy
