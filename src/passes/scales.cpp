// A scalar factor commutes with a matrix product, so it belongs on the smallest tensor. So does a
// factor for each row of the left operand.

#include "passes/scales.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "executorch/xnn_nodes.h"
#include "graph/elements.h"
#include "passes/build.h"
#include "passes/layout.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace modelwhy::passes {
namespace {

struct Scaled {
  ValueId input = kNoValue;
  double factor = 1;
};

std::optional<Scaled> match_scaled(const Rewriter& r, const Op* op) {
  const auto affine = op != nullptr ? match_affine(r, *op) : std::nullopt;
  if (!affine || !affine->scales || executorch::has_fused_clamp(*op) ||
      r[affine->input].dtype != DType::F32)
    return {};
  const auto number = uniform_element(r[affine->constant]);
  if (!number || !std::isnormal(*number)) return {};
  return Scaled{affine->input, affine->inverse ? 1 / *number : *number};
}

// An operand of a product, as a factor times some moves of a tensor.
struct Operand {
  Chain moves;
  Scaled start;

  Operand(const Rewriter& r, ValueId value)
      : moves(Chain::behind(r.graph(), r.flow(), value, true)), start{moves.base} {
    if (moves.is_private(r.flow()))
      start = match_scaled(r, r.flow().source(moves.base)).value_or(start);
  }
};

// Rebuilds `product` with all factors on its smaller operand, if that scales fewer elements than
// `also_scaled` and its operands' own factors do.
std::optional<ValueId> with_one_factor(Rewriter& r, const Op& product, double factor,
                                       int64_t also_scaled) {
  if (product.type != "BatchMatrixMultiply" || r[product.inputs[0]].dtype != DType::F32 ||
      r[product.inputs[1]].dtype != DType::F32)
    return {};
  const std::array operands = {Operand(r, product.inputs[0]), Operand(r, product.inputs[1])};
  const auto size = [&](size_t slot) { return r[operands[slot].start.input].elements(); };
  const size_t smaller = size(1) < size(0) ? 1 : 0;
  for (size_t slot = 0; slot < 2; ++slot) {
    factor *= operands[slot].start.factor;
    also_scaled += operands[slot].start.factor != 1 ? size(slot) : 0;
  }
  if (size(smaller) >= also_scaled || !std::isnormal(static_cast<float>(factor))) return {};
  std::vector<ValueId> inputs = product.inputs;
  for (size_t slot = 0; slot < 2; ++slot) {
    const ValueId base = multiply(r, operands[slot].start.input, slot == smaller ? factor : 1);
    if (base != operands[slot].moves.base) inputs[slot] = operands[slot].moves.replay(r, base);
  }
  return rebuilt(r, product, inputs);
}

void scale_rows_afterwards(Rewriter& r, const Op& product) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), product.inputs[0]);
  const Op* scaling = r.flow().source(moves.base);
  if (scaling == nullptr || function_of(r.graph(), *scaling) != "Multiply" ||
      !scaling->is_xnnpack() || !moves.is_private(r.flow()))
    return;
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
  return inverse ? binary(r, scales ? "Div" : "Subtract", scalar(r, scales ? 1 : 0, wide), wide)
                 : wide;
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

void move_scales(Rewriter& r, const Op& op) {
  if (const auto product = with_one_factor(r, op, 1, 0)) return r.replace(*product);
  if (op.type == "BatchMatrixMultiply") return scale_rows_afterwards(r, op);
  const auto scaled = match_scaled(r, &op);
  if (!scaled) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), scaled->input, true);
  const Op* source = r.flow().source(moves.base);
  if (source == nullptr || !moves.is_private(r.flow())) return;
  if (const auto earlier = match_scaled(r, source);
      earlier && std::isnormal(static_cast<float>(earlier->factor * scaled->factor))) {
    return r.replace(
        moves.replay(r, multiply(r, earlier->input, earlier->factor * scaled->factor)));
  }
  if (const auto product = with_one_factor(r, *source, scaled->factor, r[scaled->input].elements()))
    r.replace(moves.replay(r, *product));
}

}  // namespace modelwhy::passes
