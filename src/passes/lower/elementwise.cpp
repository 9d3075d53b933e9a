// Elementwise kernels as nodes. A scalar argument becomes a constant tensor.

#include <cmath>

#include "ir/elements.h"
#include "passes/pass.h"
#include "passes/simplify/activations.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

ValueId power(Rewriter& r, ValueId x, double exponent) {
  constexpr double kLargestExponent = 8;
  if (exponent == 1) return x;
  if (exponent == 0.5) return node(r, Xnn::SquareRoot, {x});
  // Not ReciprocalSquareRoot, which gives NaN for 0.
  require(exponent == -0.5 || (exponent == std::round(exponent) && exponent != 0 &&
                               std::abs(exponent) <= kLargestExponent),
          "XNNPACK has no power, and the exponent is no small whole number other than 0");
  if (exponent < 0) return binary(r, Xnn::Div, scalar(r, 1), power(r, x, -exponent));
  if (std::fmod(exponent, 2) == 0) return node(r, Xnn::Square, {power(r, x, exponent / 2)});
  return binary(r, Xnn::Multiply, power(r, x, exponent - 1), x);
}

// XNNPACK's exp and log give a number for NaN, and overflow early. Its roots and sines fail on the
// largest floats.
void require_sound_node(const Op& op, const Contents& x) {
  require(!op.is(Aten::Exp, Aten::Log),
          "XNNPACK's version gives a number for NaN, and overflows early");
  const bool needs_moderate = op.is(Aten::Sqrt, Aten::Rsqrt, Aten::Sin, Aten::Cos) ||
                              (op.is(Aten::Pow) && is_approximated(op));
  require(!needs_moderate || x.is_moderate(),
          "XNNPACK's version fails on the largest floats, which its input may hold");
}

ValueId unary(Rewriter& r, const ElementwiseKernel& kernel, ValueId x) {
  const Op& op = kernel.op;
  if (op.is(Aten::Pow) && kernel.exponent() == -0.5)  // which, unlike rsqrt, is positive at -0
    return node(r, Xnn::Abs, {power(r, x, -0.5)});
  if (op.is(Aten::Pow)) return power(r, x, kernel.exponent());
  if (op.is(Aten::Reciprocal)) return power(r, x, -1);
  if (op.is(Aten::Rsqrt)) return power(r, x, -0.5);
  if (op.is(Aten::Relu)) return clamp(r, x, 0, INFINITY);
  if (op.is(Aten::Clamp, Aten::Hardtanh))
    return clamp(r, x, kernel.low().value_or(-INFINITY), kernel.high().value_or(INFINITY));
  if (op.is(Aten::Gelu) && kernel.is_tanh_form()) return approximate_gelu(r, x);
  if (op.is(Aten::LeakyRelu))
    return node(r, Xnn::LeakyReLU, {x},
                {Attr::of_float("negative_slope", kernel.negative_slope())});
  if (op.is(Aten::Elu)) {
    require(kernel.input_scale() == 1 && kernel.alpha() > 0 &&
                std::isnormal(static_cast<float>(kernel.alpha())),
            "XNNPACK's ELU takes only a positive alpha, and no input scale");
    return multiply(r, node(r, Xnn::ELU, {x}, {Attr::of_float("alpha", kernel.alpha())}),
                    kernel.scale());
  }
  require(op.function() != Xnn::None, "XNNPACK has no such function");
  return node(r, op.function(), {x});
}

ValueId as_float(Rewriter& r, ValueId operand) {
  const ValueId x = logical(r, operand);
  return is_plain_float(r[x]) ? x : convert(r, x, DType::F32);
}

// On x86, the Minimum and Maximum nodes may drop a NaN. A clamp keeps it.
ValueId extreme(Rewriter& r, const Op& op, ValueId self, ValueId other) {
  const bool is_floor = op.is(Aten::Maximum);
  for (const auto& [bound, x] : {std::pair(self, other), std::pair(other, self)}) {
    const auto limit = uniform_element(r[bound]);
    if (limit && r[x].shape == r[op.result()].logical_shape())
      return clamp(r, x, is_floor ? *limit : -INFINITY, is_floor ? INFINITY : *limit);
  }
  require(!r.numerics().contents(op.result()).nan, "XNNPACK's version may drop a NaN");
  return binary(r, op.function(), self, other);
}

ValueId of_two(Rewriter& r, const ElementwiseKernel& kernel) {
  const Op& op = kernel.op;
  // A kernel may divide through a reciprocal, or round a scaled sum only once.
  const bool may_round_otherwise = op.is(Aten::Div) || kernel.alpha() != 1;
  require(!may_round_otherwise || r.numerics().may_be_approximate(op.result()), kLastBitsMatter);
  const ValueId self =
      kernel.self() == kNoValue ? scalar(r, kernel.self_number()) : as_float(r, kernel.self());
  const ValueId other = multiply(
      r,
      kernel.other() == kNoValue ? scalar(r, kernel.other_number()) : as_float(r, kernel.other()),
      kernel.alpha());
  return op.is(Aten::Maximum, Aten::Minimum) ? extreme(r, op, self, other)
                                             : binary(r, op.function(), self, other);
}

ValueId cast(Rewriter& r, ValueId x, DType dtype) {
  return dtype == DType::F32 && is_widened_on_each_call(r[x]) ? convert_each_call(r, x)
                                                              : convert(r, x, dtype);
}

// The node works along the last axis.
ValueId softmax(Rewriter& r, const SoftmaxKernel& kernel, ValueId x) {
  require(r[x].rank() > 0, kNoGain);
  const size_t axis = kernel.axis(r[x].rank());
  const size_t last = r[x].rank() - 1;
  return swap_axes(r, node(r, Xnn::Softmax, {swap_axes(r, x, axis, last)}), axis, last);
}

void lower_elementwise(Rewriter& r, const Op& op) {
  const bool is_cast = op.is(Aten::ToCopy, Aten::ToDimOrderCopy);
  if (!op.is_kernel() ||
      (op.kind != Kind::Unary && op.kind != Kind::Binary && !is_cast && !op.is(Aten::Softmax)))
    return;
  require_safe_floats(r, op);
  if (op.kind == Kind::Binary) return replace_kernel(r, op, of_two(r, {op}));
  if (op.kind == Kind::Unary) require_sound_node(op, r.numerics().contents(op.operand()));
  const ValueId x = logical(r, op.operand());
  if (is_cast) return replace_kernel(r, op, cast(r, x, r[op.result()].dtype));
  replace_kernel(r, op, op.is(Aten::Softmax) ? softmax(r, {op}, x) : unary(r, {op}, x));
}

}  // namespace

const Pass kElementwise = {
    .info = {.name = "elementwise",
             .description = "elementwise ops and softmaxes handed to XNNPACK",
             .phase = Phase::Lower,
             .exactness = Exactness::Rounding,
             .repairs = "undelegated-op"},
    .body = lower_elementwise};

}  // namespace modelwhy::passes
