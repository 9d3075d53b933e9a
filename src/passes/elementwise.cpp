// Elementwise kernels as nodes. A scalar argument becomes a constant tensor.

#include <cmath>

#include "executorch/kernels.h"
#include "passes/activations.h"
#include "passes/build.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

ValueId power(Rewriter& r, ValueId x, double exponent) {
  constexpr double kLargestExponent = 8;
  if (exponent == 1) return x;
  if (exponent == 0.5) return node(r, "SquareRoot", {x});
  // Not ReciprocalSquareRoot, which gives NaN for 0.
  require(exponent == -0.5 || (exponent == std::round(exponent) && exponent != 0 &&
                               std::abs(exponent) <= kLargestExponent));
  if (exponent < 0) return binary(r, "Div", scalar(r, 1, x), power(r, x, -exponent));
  if (std::fmod(exponent, 2) == 0) return node(r, "Square", {power(r, x, exponent / 2)});
  return binary(r, "Multiply", power(r, x, exponent - 1), x);
}

double bound(const Op& op, std::string_view name, double otherwise) {
  return op.attr(name).type == Attr::Type::None ? otherwise : op.number(name);
}

ValueId unary(Rewriter& r, const Op& op, ValueId x) {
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
  return node(r, executorch::find_kernel(op.name)->node, {x});
}

ValueId binary_operand(Rewriter& r, const Op& op, std::string_view name) {
  const ValueId result = op.outputs[0];
  if (op.input(name) == kNoValue) return scalar(r, op.number(name), result);
  const ValueId x = operand(r, op, name);
  if (r[x].dtype == r[result].dtype || !r[x].is_constant() || r[x].rank() > 0 || r[x].data.empty())
    return convert(r, x, r[result].dtype);
  return scalar(r, element_at(r[x].dtype, r[x].data, 0), result);
}

}  // namespace

void lower_elementwise(Rewriter& r, const Op& op) {
  if (!op.is_kernel() || !is_plain_float(r[op.outputs[0]])) return;
  if (op.kind == Kind::Unary) return replace_kernel(r, op, unary(r, op, operand(r, op, "self")));
  if (op.type == "_to_copy" || op.type == "_to_dim_order_copy") {
    return replace_kernel(r, op, convert(r, operand(r, op, "self"), r[op.outputs[0]].dtype));
  }
  if (op.type == "_softmax") {
    const ValueId x = operand(r, op, "self");
    const size_t axis = axis_of(op.integer("dim"), r[x].rank());
    const size_t last = r[x].rank() - 1;
    return replace_kernel(
        r, op, swap_axes(r, node(r, "Softmax", {swap_axes(r, x, axis, last)}), axis, last));
  }
  if (op.kind != Kind::Binary) return;
  const ValueId self = binary_operand(r, op, "self");
  const ValueId other = multiply(r, binary_operand(r, op, "other"),
                                 op.find("alpha") != nullptr ? op.number("alpha") : 1);
  replace_kernel(r, op, binary(r, executorch::find_kernel(op.name)->node, self, other));
}

}  // namespace modelwhy::passes
