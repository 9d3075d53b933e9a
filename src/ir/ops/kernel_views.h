#pragma once

#include "ir/ops/views.h"

// Typed views of ExecuTorch's kernels. An operand that is absent or a literal is kNoValue. A number
// that is known only at run time throws NotLiteral.
namespace modelwhy {

// An axis as PyTorch counts them, from either end.
size_t axis_of(int64_t dim, size_t rank);
// Nothing if the kernel has no such argument, or was given None.
std::optional<double> optional_number(const Op& kernel, std::string_view name);
// Nothing if the op has no such argument, or that is not a literal number.
std::optional<double> literal_in(const Op& op, std::string_view name);
// Where a kernel's slice of an axis of `size` begins, as in Python.
int64_t slice_start(const Op& kernel, int64_t size);

struct ElementwiseKernel {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is_kernel() &&
           (op.kind == Kind::Unary || op.kind == Kind::Binary || op.kind == Kind::Compare);
  }
  ValueId self() const { return op.input("self"); }
  ValueId other() const { return op.input("other"); }
  double self_number() const { return op.number("self"); }
  double other_number() const { return op.number("other"); }
  bool is_other_whole() const { return op.attr("other").type == Attr::Type::Int; }
  // The factor of `other` in a sum, or the scale of an ELU's negative side.
  double alpha() const { return optional_number(op, "alpha").value_or(1); }
  double exponent() const { return op.number("exponent"); }
  std::optional<double> low() const { return optional_number(op, "min"); }
  std::optional<double> high() const { return optional_number(op, "max"); }
  double negative_slope() const { return op.number("negative_slope"); }
  double scale() const { return op.number("scale"); }
  double input_scale() const { return op.number("input_scale"); }
  bool is_tanh_form() const { return op.attr("approximate").text == "tanh"; }
};

// Its inputs are in the order of these three.
struct WhereKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::Where) && op.inputs.size() == 3; }
  ValueId condition() const { return op.input("condition"); }
  ValueId if_true() const { return op.input("self"); }
  ValueId if_false() const { return op.input("other"); }
};

struct MaskedFillKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::MaskedFill); }
  ValueId self() const { return op.input("self"); }
  ValueId mask() const { return op.input("mask"); }
};

struct QuantizeKernel {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is(Aten::QuantizePerTensor, Aten::DequantizePerTensor);
  }
  // Whether both have the same scale, zero point and range, as literals.
  bool has_parameters_of(const QuantizeKernel& other) const;
  // If they are literals.
  std::optional<Quantization> steps() const;
  Bounds range() const;  // of the integers
};

// A list of one number stands for every spatial axis.
struct ConvolutionKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::Convolution); }
  ValueId input() const { return op.input("input"); }
  ValueId weight() const { return op.input("weight"); }
  ValueId bias() const { return op.input("bias"); }
  Ints stride() const { return op.ints("stride"); }
  Ints padding() const { return op.ints("padding"); }
  Ints dilation() const { return op.ints("dilation"); }
  Ints output_padding() const { return op.ints("output_padding"); }
  bool is_transposed() const { return op.integer("transposed") != 0; }
  int64_t groups() const { return op.integer("groups"); }
};

// alpha * input @ weight + beta * bias
struct MatMulKernel {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is_kernel() && (op.kind == Kind::Linear || op.kind == Kind::MatMul);
  }
  ValueId input() const { return op.input("input"); }
  ValueId weight() const { return op.input("weight"); }
  ValueId bias() const { return op.input("bias"); }
  bool is_weight_transposed() const { return op.is(Aten::Linear); }
  double alpha() const { return optional_number(op, "alpha").value_or(1); }
  double beta() const { return optional_number(op, "beta").value_or(1); }
};

struct PoolKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Pool; }
  Ints size() const { return op.ints("kernel_size"); }
  Ints stride() const { return op.ints("stride"); }
  Ints padding() const { return op.ints("padding"); }
  Ints dilation() const { return op.is(Aten::MaxPool2d) ? op.ints("dilation") : Ints(); }
  bool rounds_up() const { return op.integer("ceil_mode") != 0; }
  bool counts_padding() const { return op.integer("count_include_pad") != 0; }
  std::optional<double> divisor() const { return optional_number(op, "divisor_override"); }
};

struct ResizeKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Resize; }
  bool aligns_corners() const { return op.integer("align_corners") != 0; }
  // Empty if it was given a size instead.
  std::vector<double> factors() const;
};

struct ReduceKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Reduce; }
  // Sorted. No list means all.
  Ints axes(size_t rank) const;
  bool keeps_axes() const { return op.integer("keepdim") != 0; }
  double correction() const { return optional_number(op, "correction").value_or(1); }
  // The same kernel over the last axis of a tensor of any rank.
  Op over_last_axis() const;
};

struct SoftmaxKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::Softmax); }
  size_t axis(size_t rank) const { return axis_of(op.integer("dim"), rank); }
};

struct NormKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Norm; }
  ValueId input() const { return op.input("input"); }
  ValueId weight() const { return op.input("weight"); }
  ValueId bias() const { return op.input("bias"); }
  ValueId mean() const { return op.input("mean"); }
  ValueId variance() const { return op.input("variance"); }
  double eps() const { return op.number("eps"); }
  Ints normalized_shape() const { return op.ints("normalized_shape"); }
  int64_t groups() const { return op.integer("groups"); }
};

struct CopyKernel {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is(Aten::Copy, Aten::CopyInPlace) && op.inputs.size() == 2;
  }
  ValueId target() const { return op.input("target"); }
  ValueId source() const { return op.input("self"); }
};

struct PermuteKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Transpose; }
  Ints order(size_t rank) const;
};

// A slice, a select or a split.
struct SliceKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Slice; }
  size_t axis(size_t rank) const { return axis_of(op.integer("dim"), rank); }
  int64_t index() const { return op.integer("index"); }
  int64_t start(int64_t size) const { return slice_start(op, size); }
  int64_t step() const { return op.integer("step"); }
};

struct FlipKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::Flip) && op.inputs.size() == 1; }
  Ints axes(size_t rank) const;
};

struct JoinKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Concat; }
  size_t axis(size_t rank) const { return axis_of(op.integer("dim"), rank); }
};

struct PadKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Pad; }
  // Before and after each axis, from the last axis back.
  Ints amounts() const { return op.ints("pad"); }
  double value() const { return op.number("value"); }
  bool mirrors() const { return op.is(Aten::ReflectionPad1d, Aten::ReflectionPad2d); }
};

// One that indexes a single axis.
struct IndexKernel {
  const Op& op;

  static bool matches(const Op& op) {
    return op.is(Aten::Index, Aten::IndexSelect) && op.inputs.size() == 2;
  }
  ValueId table() const { return op.input("table"); }
  ValueId index() const { return op.inputs.at(1); }
  size_t axis(size_t rank) const;
};

// The result has the shape of the index, which picks along one axis.
struct GatherKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::Gather) && op.inputs.size() == 2; }
  ValueId table() const { return op.input("table"); }
  ValueId index() const { return op.input("index"); }
  size_t axis(size_t rank) const { return axis_of(op.integer("dim"), rank); }
};

// A copy of `self`, with `source` in a row or a slice of it.
struct ScatterKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is(Aten::SelectScatter, Aten::SliceScatter); }
  ValueId self() const { return op.input("self"); }
  ValueId source() const { return op.input("src"); }
  size_t axis(size_t rank) const { return axis_of(op.integer("dim"), rank); }
  int64_t position() const { return op.integer("position"); }
  int64_t start(int64_t size) const { return slice_start(op, size); }
  int64_t step() const { return op.integer("step"); }
};

struct FillKernel {
  const Op& op;

  static bool matches(const Op& op) { return op.is_kernel() && op.kind == Kind::Fill; }
  // Of every element, if they are alike and it is a literal.
  std::optional<double> number() const;
  // Whether it gives 0, 1, 2 and so on.
  bool counts_from_zero() const;
};

}  // namespace modelwhy
