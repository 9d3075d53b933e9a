#pragma once

#include <string_view>

#include "ir/op.h"

namespace modelwhy::coreml {

// Op types that do the same kind of work, and that a device is likely to treat alike.
enum class Family : uint8_t {
  Unknown,
  // Sums of products
  Conv,
  Linear,
  MatMul,
  Attention,
  Recurrent,
  // One result for each element
  Unary,
  RareUnary,  // hyperbolic and inverse circular functions
  Binary,
  Compare,
  Select,
  Cast,
  Quantize,
  Softmax,
  Norm,
  Scan,
  // The rest
  Pool,
  Reduce,
  ArgReduce,
  Sort,
  Resize,
  Reshape,
  Move,
  Gather,
  Scatter,
  Fill,
  Random,
  Index,  // makes sizes or positions
  State,
  Control,  // loops, branches, lists and the app's own code
  Weight,   // expands a compressed weight
};

Family family_of(std::string_view type);
Kind kind_of(std::string_view type);

constexpr bool is_contraction(Family family) {
  return family >= Family::Conv && family <= Family::Recurrent;
}

// The planner wraps a function's inputs and outputs in ops of its own, and renames their tensors.
bool is_plumbing(std::string_view type);
std::string_view without_buffer_suffix(std::string_view name);

// "ios17.conv" gives "conv".
std::string_view without_opset(std::string_view type);

}  // namespace modelwhy::coreml
