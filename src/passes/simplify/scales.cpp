// A scalar factor commutes with a matrix product, so it belongs on the smallest tensor. So does a
// factor for each row of attention's weights.

#include "passes/simplify/scales.h"

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "passes/pass.h"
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

std::optional<Scaled> match_scaled(const Rewriter& r, const Op* op) {
  const auto affine = op != nullptr ? match_affine(r, *op) : std::nullopt;
  if (!affine || !affine->scales || executorch::has_fused_clamp(*op) ||
      r[affine->input].dtype != DType::F32)
    return {};
  const auto number = uniform_element(r[affine->constant]);
  if (!number || !is_mild(*number)) return {};
  int exponent = 0;
  const bool is_power_of_two = std::abs(std::frexp(*number, &exponent)) == 0.5;
  if (!is_power_of_two && r.numerics().needs_every_bit(op->result())) return {};
  return Scaled{affine->input, affine->inverse ? 1 / *number : *number};
}

// An operand of a product, as a factor times some moves of a tensor.
struct Operand {
  Chain moves;
  Scaled start;

  Operand(const Rewriter& r, ValueId value)
      : moves(Chain::behind(r.graph(), r.flow(), value, true)), start{moves.base} {
    if (moves.is_private(r.flow()))
      start = match_scaled(r, r.flow().defining_op(moves.base)).value_or(start);
  }
};

// Rebuilds `product` with all factors on its smaller operand, if that scales fewer elements than
// `also_scaled` and its operands' own factors do.
std::optional<ValueId> with_one_factor(Rewriter& r, const Op& product, double factor,
                                       int64_t also_scaled) {
  const auto matmul = as<MatMulOp>(product);
  if (!matmul || r[matmul->lhs()].dtype != DType::F32 || r[matmul->rhs()].dtype != DType::F32)
    return {};
  const Operand lhs(r, matmul->lhs());
  const Operand rhs(r, matmul->rhs());
  const auto size = [&](const Operand& side) { return r[side.start.input].elements(); };
  const Operand& smaller = size(rhs) < size(lhs) ? rhs : lhs;
  for (const Operand* side : {&lhs, &rhs}) {
    factor *= side->start.factor;
    also_scaled += side->start.factor != 1 ? size(*side) : 0;
  }
  if (size(smaller) >= also_scaled || !is_mild(factor)) return {};
  const auto rescaled = [&](const Operand& side, ValueId old) {
    const ValueId base = multiply(r, side.start.input, &side == &smaller ? factor : 1);
    return base == side.moves.base ? old : side.moves.replay(r, base);
  };
  return rebuilt(r, product, {rescaled(lhs, matmul->lhs()), rescaled(rhs, matmul->rhs())});
}

// Only for probabilities: a product of other numbers might overflow without its factors.
void scale_rows_afterwards(Rewriter& r, const MatMulOp& matmul) {
  const Chain moves = Chain::behind(r.graph(), r.flow(), matmul.lhs());
  const auto scaling = as<BinaryOp>(r.flow().defining_op(moves.base));
  if (!scaling || !scaling->op.is_xnnpack() ||
      function_of(r.graph(), scaling->op) != Xnn::Multiply || !moves.is_private(r.flow()))
    return;
  const Op* source = r.flow().defining_op(behind_reshapes(r.graph(), r.flow(), scaling->lhs()));
  if (source == nullptr || !source->is(Xnn::Softmax)) return;
  const Value& left = r[matmul.lhs()];
  const Value& result = r[matmul.op.result()];
  const Value& factors = r[scaling->rhs()];
  Ints shape = r[moves.base].shape;
  const bool scales_rows = r[scaling->lhs()].shape == shape && factors.rank() > 0 &&
                           factors.shape.back() == 1 && factors.elements() > 1 &&
                           shape.back() == left.shape.back() &&
                           std::ranges::count(moves.ops, Kind::Transpose, &Op::kind) == 0;
  if (!scales_rows || left.dtype != DType::F32) return;
  require(result.shape.back() < shape.back() &&
              result.elements() / result.shape.back() == left.elements() / shape.back(),
          kNoGain);
  shape.back() = result.shape.back();
  const ValueId unscaled = rebuilt(r, matmul.op, {moves.replay(r, scaling->lhs()), matmul.rhs()});
  r.replace(reshape(r, binary(r, Xnn::Multiply, reshape(r, unscaled, shape), scaling->rhs()),
                    result.shape));
}

}  // namespace

ValueId Affine::amount(Rewriter& r) const {
  const ValueId wide = convert(r, constant, DType::F32);
  return inverse ? binary(r, scales ? Xnn::Div : Xnn::Subtract, scalar(r, scales ? 1 : 0), wide)
                 : wide;
}

std::optional<Affine> match_affine(const Rewriter& r, const Op& op) {
  const bool inverse = op.is(Xnn::Div, Xnn::Subtract);
  if (!inverse && !op.is(Xnn::Multiply, Xnn::Add)) return {};
  const BinaryOp pair{op};
  const auto [input, constant] = pair.both_ways()[!inverse && r[pair.lhs()].is_constant() ? 1 : 0];
  const Affine affine{input, constant, op.is(Xnn::Multiply, Xnn::Div), inverse};
  const Value& result = r[op.result()];
  if (!r[affine.constant].is_constant() || !is_plain_float(r[affine.constant]) ||
      !is_plain_float(result))
    return {};
  return r[affine.input].shape == result.shape && r[affine.input].dtype == result.dtype
             ? std::optional(affine)
             : std::nullopt;
}

namespace {

void move_scales(Rewriter& r, const Op& op) {
  if (const auto product = with_one_factor(r, op, 1, 0)) return r.replace(*product);
  if (op.is(Xnn::BatchMatrixMultiply)) return scale_rows_afterwards(r, {op});
  const auto scaled = match_scaled(r, &op);
  if (!scaled) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), scaled->input, true);
  const Op* source = r.flow().defining_op(moves.base);
  if (source == nullptr || !moves.is_private(r.flow())) return;
  if (const auto earlier = match_scaled(r, source);
      earlier && is_mild(earlier->factor * scaled->factor)) {
    return r.replace(
        moves.replay(r, multiply(r, earlier->input, earlier->factor * scaled->factor)));
  }
  if (const auto product = with_one_factor(r, *source, scaled->factor, r[scaled->input].elements()))
    r.replace(moves.replay(r, *product));
}

}  // namespace

const Pass kScales = {.info = {.name = "scales",
                               .description = "scalar factors merged or moved to a smaller tensor",
                               .phase = Phase::Simplify,
                               .exactness = Exactness::Rounding},
                      .body = move_scales,
                      .gains_little = true};

}  // namespace modelwhy::passes
