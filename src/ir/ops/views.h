#pragma once

#include <array>
#include <optional>
#include <utility>

#include "ir/ops/nodes.h"

// Typed views of ops, which name their operands and attributes. These are of XNNPACK's nodes, and
// of what nodes and kernels share; kernel_views.h has the rest.
//
//   if (const auto matmul = as<MatMulOp>(flow.defining_op(value))) use(matmul->rhs());
namespace modelwhy {

template <typename View>
std::optional<View> as(const Op* op) {
  return op != nullptr && View::matches(*op) ? std::optional<View>(View{*op}) : std::nullopt;
}
template <typename View>
std::optional<View> as(const Op& op) {
  return as<View>(&op);
}

// Arithmetic or a comparison, node or kernel, of two tensors.
struct BinaryOp {
  const Op& op;

  static bool matches(const Op& op) {
    return (op.kind == Kind::Binary || op.kind == Kind::Compare) && op.inputs.size() == 2;
  }
  ValueId lhs() const { return op.inputs.at(0); }
  ValueId rhs() const { return op.inputs.at(1); }
  // (lhs, rhs), then (rhs, lhs).
  std::array<std::pair<ValueId, ValueId>, 2> both_ways() const {
    return {{{lhs(), rhs()}, {rhs(), lhs()}}};
  }
};

// lhs [..., m, k] times rhs [..., k, n], or [..., n, k] if that is transposed.
struct MatMulOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Xnn::BatchMatrixMultiply); }
  ValueId lhs() const { return op.inputs.at(0); }
  ValueId rhs() const { return op.inputs.at(1); }
  bool is_rhs_transposed() const {
    return (executorch::flags_of(op) & executorch::kTransposedWeightFlag) != 0;
  }
};

// A FullyConnected or convolution node.
struct LayerOp {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is_xnnpack() && (op.kind == Kind::Linear || op.kind == Kind::Convolution);
  }
  ValueId input() const { return op.inputs.at(0); }
  ValueId weight() const { return op.inputs.at(1); }
  ValueId bias() const { return op.inputs.size() > 2 ? op.inputs[2] : kNoValue; }
  // A FullyConnected's weight is [out, in], or [in, out] if it is transposed.
  bool is_weight_transposed() const {
    return (executorch::flags_of(op) & executorch::kTransposedWeightFlag) != 0;
  }
};

// How a filter slides along one axis. For a transposed convolution, the padding is cut off.
struct Window {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

// Over NHWC images, so the spatial axes are 1 and 2.
struct ConvolutionOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is_xnnpack() && op.kind == Kind::Convolution; }
  int64_t groups() const { return op.integer("groups"); }
  Window window(size_t axis) const;

  static void set_window(Op& node, size_t axis, const Window& window);
  static void set_input_channels(Op& node, int64_t in_each_group);
  static void set_output_channels(Op& node, int64_t in_each_group);
  // A transposed convolution as a plain one, or the reverse. Its windows are still to be set.
  Op retyped(Xnn type) const;
};

// A max or an average over windows of NHWC images.
struct PoolOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Xnn::MaxPooling2d, Xnn::AvgPooling2d); }
  Window window(size_t axis) const;
  static std::vector<Attr> attributes(const Window& rows, const Window& columns);
};

struct TransposeOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Xnn::StaticTranspose); }
  Ints order() const { return op.ints("perm"); }
  bool keeps_last_axis() const {
    return order().empty() || order().back() + 1 == std::ssize(order());
  }
};

struct SliceOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Xnn::StaticSlice); }
  Ints offsets() const { return op.ints("offsets"); }
  Ints sizes() const { return op.ints("sizes"); }  // 0 is the whole axis
};

struct PadOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Xnn::StaticConstantPad); }
  Ints before() const { return op.ints("pre_paddings"); }
  Ints after() const { return op.ints("post_paddings"); }
  double value() const { return op.number("padding_value"); }
};

struct ConcatOp {
  const Op& op;

  static bool matches(const Op& op) { return op.is_xnnpack() && op.kind == Kind::Concat; }
  size_t axis() const { return op.integer("axis"); }
};

struct Bounds {
  double low = 0;
  double high = 0;
};

// Of a Clamp, or of another node that clamps its result. Nothing if they are infinite.
std::optional<Bounds> clamp_of(const Op& node);
void set_clamp(Op& node, const std::optional<Bounds>& bounds);
void set_weight_transposed(Op& node, bool is_transposed);
// Makes a reshape, slice or resize give a result of this shape.
void set_result_shape(Op& node, const Ints& shape);
// Makes a join, slice or pad fit operands that were transposed by `order`.
void transpose_attributes(Op& node, const Ints& order);

}  // namespace modelwhy
