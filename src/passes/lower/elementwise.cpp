// Elementwise kernels as nodes. A scalar argument becomes a constant tensor.

#include <array>
#include <cmath>

#include "ir/elements.h"
#include "passes/passes.h"
#include "passes/simplify/activations.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/facts/operations.h"

namespace modelwhy::passes {
namespace {

ValueId power(Rewriter& r, ValueId x, double exponent) {
  constexpr double kLargestExponent = 8;
  if (exponent == 1) return x;
  if (exponent == 0.5) return node(r, "SquareRoot", {x});
  // Not ReciprocalSquareRoot, which gives NaN for 0.
  require(exponent == -0.5 || (exponent == std::round(exponent) && exponent != 0 &&
                               std::abs(exponent) <= kLargestExponent));
  if (exponent < 0) return binary(r, "Div", scalar(r, 1), power(r, x, -exponent));
  if (std::fmod(exponent, 2) == 0) return node(r, "Square", {power(r, x, exponent / 2)});
  return binary(r, "Multiply", power(r, x, exponent - 1), x);
}

double bound(const Op& op, std::string_view name, double otherwise) {
  return op.attr(name).type == Attr::Type::None ? otherwise : op.number(name);
}

// XNNPACK's exp and log give a number for NaN, and overflow early. Its roots and sines fail on the
// largest floats.
bool has_sound_node(const Op& op, const Contents& x) {
  if (op.type == "exp" || op.type == "log") return false;
  const bool needs_moderate = is_among(op.type, {"sqrt", "rsqrt", "sin", "cos"}) ||
                              (op.type == "pow" && is_approximated(op));
  return !needs_moderate || x.is_moderate();
}

ValueId unary(Rewriter& r, const Op& op, ValueId x) {
  if (op.type == "pow" && op.number("exponent") == -0.5)  // which, unlike rsqrt, is positive at -0
    return node(r, "Abs", {power(r, x, -0.5)});
  if (op.type == "pow") return power(r, x, op.number("exponent"));
  if (op.type == "reciprocal") return power(r, x, -1);
  if (op.type == "rsqrt") return power(r, x, -0.5);
  if (op.type == "relu") return clamp(r, x, 0, INFINITY);
  if (op.type == "clamp" || op.type == "hardtanh")
    return clamp(r, x, bound(op, "min", -INFINITY), bound(op, "max", INFINITY));
  if (op.type == "gelu" && op.attr("approximate").text == "tanh") return approximate_gelu(r, x);
  if (op.type == "leaky_relu")
    return node(r, "LeakyReLU", {x},
                {Attr::of_float("negative_slope", op.number("negative_slope"))});
  if (op.type == "elu") {
    require(op.number("input_scale") == 1 && op.number("alpha") > 0 &&
            std::isnormal(static_cast<float>(op.number("alpha"))));
    return multiply(r, node(r, "ELU", {x}, {Attr::of_float("alpha", op.number("alpha"))}),
                    op.number("scale"));
  }
  return node(r, operation_of(op), {x});
}

ValueId binary_operand(Rewriter& r, const Op& op, std::string_view name) {
  if (op.input(name) == kNoValue) return scalar(r, op.number(name));
  const ValueId x = operand(r, op, name);
  return is_plain_float(r[x]) ? x : convert(r, x, DType::F32);
}

// On x86, the Minimum and Maximum nodes may drop a NaN. A clamp keeps it.
ValueId extreme(Rewriter& r, const Op& op, const std::array<ValueId, 2>& operands,
                const Numerics& numerics) {
  const bool is_floor = op.type == "maximum";
  for (size_t slot = 0; slot < 2; ++slot) {
    const auto limit = uniform_element(r[operands[slot]]);
    if (limit && r[operands[1 - slot]].shape == r[op.outputs[0]].logical_shape())
      return clamp(r, operands[1 - slot], is_floor ? *limit : -INFINITY,
                   is_floor ? INFINITY : *limit);
  }
  require(!numerics.contents(op.outputs[0]).nan);
  return binary(r, operation_of(op), operands[0], operands[1]);
}

}  // namespace

void lower_elementwise(Rewriter& r, const Op& op, const Numerics& numerics) {
  if (!op.is_kernel() || !is_plain_float(r[op.outputs[0]])) return;
  if (op.kind == Kind::Unary) {
    if (has_sound_node(op, numerics.contents(op.input("self"))))
      replace_kernel(r, op, unary(r, op, operand(r, op, "self")));
    return;
  }
  if (op.type == "_to_copy" || op.type == "_to_dim_order_copy") {
    const ValueId x = operand(r, op, "self");
    const DType dtype = r[op.outputs[0]].dtype;
    const bool widens = dtype == DType::F32 && is_widened_on_each_call(r[x]);
    return replace_kernel(r, op, widens ? convert_each_call(r, x) : convert(r, x, dtype));
  }
  if (op.type == "_softmax") {
    const ValueId x = operand(r, op, "self");
    const size_t axis = axis_of(op.integer("dim"), r[x].rank());
    const size_t last = r[x].rank() - 1;
    return replace_kernel(
        r, op, swap_axes(r, node(r, "Softmax", {swap_axes(r, x, axis, last)}), axis, last));
  }
  if (op.kind != Kind::Binary) return;
  // A kernel may divide through a reciprocal, or round a scaled sum only once.
  const bool may_round_otherwise = op.type == "div" || literal_or(op, "alpha", 1) != 1;
  require(!may_round_otherwise || numerics.may_be_approximate(op.outputs[0]));
  const ValueId self = binary_operand(r, op, "self");
  const ValueId other = multiply(r, binary_operand(r, op, "other"),
                                 op.find("alpha") != nullptr ? op.number("alpha") : 1);
  replace_kernel(r, op,
                 op.type == "maximum" || op.type == "minimum"
                     ? extreme(r, op, {self, other}, numerics)
                     : binary(r, operation_of(op), self, other));
}

}  // namespace modelwhy::passes
