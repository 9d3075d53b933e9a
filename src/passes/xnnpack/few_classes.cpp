// XNNPACK's softmax makes three calls for each row, which take 20 ns however short it is. Over a
// few classes for each pixel, it is faster to turn each class into a plane, and work on whole
// planes.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// On a Zen 5 the gain is gone at 16 classes, or with fewer rows than this for each class.
constexpr int64_t kMostClasses = 8;
constexpr int64_t kLeastRowsPerClass = 512;

ValueId across_planes(Rewriter& r, Xnn type, ValueId planes) {
  ValueId result = slice(r, planes, 0, 0, 1);
  for (int64_t i = 1; i < r[planes].shape[0]; ++i)
    result = binary(r, type, result, slice(r, planes, 0, i, 1));
  return result;
}

// For x <= 0. The Exp node would turn a NaN into 0.
ValueId exponential(Rewriter& r, ValueId x) {
  const ValueId sigmoid = node(r, Xnn::Sigmoid, {x});
  return binary(r, Xnn::Div, sigmoid, binary(r, Xnn::Subtract, scalar(r, 1), sigmoid));
}

void softmax_by_planes(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Softmax) || !is_plain_f32(r[op.operand()])) return;
  const Value& scores = r[op.operand()];
  const int64_t classes = width_of(scores);
  if (classes < 2 || classes > kMostClasses || !r.is_fixed(op.operand(), scores.rank() - 1) ||
      scores.elements() < kLeastRowsPerClass * classes * classes)
    return;
  require(r.numerics().may_be_approximate(op.result()), kLastBitsMatter);
  Ints order = identity_order(scores.rank());
  std::ranges::rotate(order, order.end() - 1);
  const ValueId planes = transpose(r, op.operand(), order);
  const ValueId powers =
      exponential(r, binary(r, Xnn::Subtract, planes, across_planes(r, Xnn::Maximum, planes)));
  r.replace(transpose(r, binary(r, Xnn::Div, powers, across_planes(r, Xnn::Add, powers)),
                      inverse_of(order)));
}

}  // namespace

const Pass kFewClasses = {.info = {.name = "few-classes",
                                   .description = "softmaxes over a few classes computed by planes",
                                   .phase = Phase::Target,
                                   .exactness = Exactness::Rounding},
                          .body = softmax_by_planes,
                          .gains_little = true};

}  // namespace modelwhy::passes
