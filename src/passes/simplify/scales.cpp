// A scalar factor commutes with a matrix product, so it belongs on the smallest tensor. So does a
// factor for each row of attention's weights.

#include "passes/simplify/scales.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "passes/passes.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

struct Scaled {
  ValueId input = kNoValue;
  double factor = 1;
};

// A factor in this range does not bring an activation near either end of the floats.
bool is_mild(double factor) {
  constexpr double kLargestFactor = 1e6;
  return std::abs(factor) <= kLargestFactor && std::abs(factor) >= 1 / kLargestFactor;
}

std::optional<Scaled> match_scaled(const Rewriter& r, const Op* op, const Numerics& numerics) {
  const auto affine = op != nullptr ? match_affine(r, *op) : std::nullopt;
  if (!affine || !affine->scales || executorch::has_fused_clamp(*op) ||
      r[affine->input].dtype != DType::F32)
    return {};
  const auto number = uniform_element(r[affine->constant]);
  if (!number || !is_mild(*number)) return {};
  int exponent = 0;
  const bool is_power_of_two = std::abs(std::frexp(*number, &exponent)) == 0.5;
  if (!is_power_of_two && numerics.needs_every_bit(op->outputs[0])) return {};
  return Scaled{affine->input, affine->inverse ? 1 / *number : *number};
}

// An operand of a product, as a factor times some moves of a tensor.
struct Operand {
  Chain moves;
  Scaled start;

  Operand(const Rewriter& r, ValueId value, const Numerics& numerics)
      : moves(Chain::behind(r.graph(), r.flow(), value, true)), start{moves.base} {
    if (moves.is_private(r.flow()))
      start = match_scaled(r, r.flow().defining_op(moves.base), numerics).value_or(start);
  }
};

// Rebuilds `product` with all factors on its smaller operand, if that scales fewer elements than
// `also_scaled` and its operands' own factors do.
std::optional<ValueId> with_one_factor(Rewriter& r, const Op& product, double factor,
                                       int64_t also_scaled, const Numerics& numerics) {
  if (product.type != "BatchMatrixMultiply" || r[product.inputs[0]].dtype != DType::F32 ||
      r[product.inputs[1]].dtype != DType::F32)
    return {};
  const std::array operands = {Operand(r, product.inputs[0], numerics),
                               Operand(r, product.inputs[1], numerics)};
  const auto size = [&](size_t slot) { return r[operands[slot].start.input].elements(); };
  const size_t smaller = size(1) < size(0) ? 1 : 0;
  for (size_t slot = 0; slot < 2; ++slot) {
    factor *= operands[slot].start.factor;
    also_scaled += operands[slot].start.factor != 1 ? size(slot) : 0;
  }
  if (size(smaller) >= also_scaled || !is_mild(factor)) return {};
  std::vector<ValueId> inputs = product.inputs;
  for (size_t slot = 0; slot < 2; ++slot) {
    const ValueId base = multiply(r, operands[slot].start.input, slot == smaller ? factor : 1);
    if (base != operands[slot].moves.base) inputs[slot] = operands[slot].moves.replay(r, base);
  }
  return rebuilt(r, product, inputs);
}

// Only for probabilities: a product of other numbers might overflow without its factors.
void scale_rows_afterwards(Rewriter& r, const Op& product) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), product.inputs[0]);
  const Op* scaling = r.flow().defining_op(moves.base);
  if (scaling == nullptr || function_of(r.graph(), *scaling) != "Multiply" ||
      !scaling->is_xnnpack() || !moves.is_private(r.flow()))
    return;
  const Op* unscaled_source =
      r.flow().defining_op(behind_reshapes(r.graph(), r.flow(), scaling->inputs[0]));
  if (unscaled_source == nullptr || unscaled_source->type != "Softmax") return;
  const Value& left = r[product.inputs[0]];
  const Value& result = r[product.outputs[0]];
  const Value& factors = r[scaling->inputs[1]];
  Ints shape = r[moves.base].shape;
  require(left.dtype == DType::F32 && r[scaling->inputs[0]].shape == shape && factors.rank() > 0 &&
          factors.shape.back() == 1 && factors.elements() > 1 &&
          shape.back() == left.shape.back() && result.shape.back() < shape.back() &&
          result.elements() / result.shape.back() == left.elements() / shape.back() &&
          std::ranges::count(moves.ops, Kind::Transpose, &Op::kind) == 0);
  shape.back() = result.shape.back();
  const ValueId unscaled =
      rebuilt(r, product, {moves.replay(r, scaling->inputs[0]), product.inputs[1]});
  r.replace(reshape(r, binary(r, "Multiply", reshape(r, unscaled, shape), scaling->inputs[1]),
                    result.shape));
}

}  // namespace

ValueId Affine::amount(Rewriter& r) const {
  const ValueId wide = convert(r, constant, DType::F32);
  return inverse ? binary(r, scales ? "Div" : "Subtract", scalar(r, scales ? 1 : 0), wide) : wide;
}

std::optional<Affine> match_affine(const Rewriter& r, const Op& op) {
  const bool inverse = op.type == "Div" || op.type == "Subtract";
  if (!inverse && op.type != "Multiply" && op.type != "Add") return {};
  const size_t slot = !inverse && r[op.inputs[0]].is_constant() ? 0 : 1;
  const Affine affine{op.inputs[1 - slot], op.inputs[slot],
                      op.type == "Multiply" || op.type == "Div", inverse};
  const Value& result = r[op.outputs[0]];
  if (!r[affine.constant].is_constant() || !is_plain_float(r[affine.constant]) ||
      !is_plain_float(result))
    return {};
  return r[affine.input].shape == result.shape && r[affine.input].dtype == result.dtype
             ? std::optional(affine)
             : std::nullopt;
}

void move_scales(Rewriter& r, const Op& op, const Numerics& numerics) {
  if (const auto product = with_one_factor(r, op, 1, 0, numerics)) return r.replace(*product);
  if (op.type == "BatchMatrixMultiply") return scale_rows_afterwards(r, op);
  const auto scaled = match_scaled(r, &op, numerics);
  if (!scaled) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), scaled->input, true);
  const Op* source = r.flow().defining_op(moves.base);
  if (source == nullptr || !moves.is_private(r.flow())) return;
  if (const auto earlier = match_scaled(r, source, numerics);
      earlier && is_mild(earlier->factor * scaled->factor)) {
    return r.replace(
        moves.replay(r, multiply(r, earlier->input, earlier->factor * scaled->factor)));
  }
  if (const auto product =
          with_one_factor(r, *source, scaled->factor, r[scaled->input].elements(), numerics))
    r.replace(moves.replay(r, *product));
}

}  // namespace modelwhy::passes
