#include "rewrite/facts/row_means.h"

#include <cmath>

#include "ir/elements.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

bool is_row_mean_of(const Rewriter& r, ValueId value, ValueId x) {
  const Op* op = r.flow().has_one_use(value) ? r.flow().defining_op(value) : nullptr;
  auto count = static_cast<double>(width_of(r[x]));
  if (const auto quotient = as<BinaryOp>(op); quotient && function_of(r.graph(), *op) == Xnn::Div) {
    count /= uniform_element(r[quotient->rhs()]).value_or(NAN);
    op = r.flow().has_one_use(quotient->lhs()) ? r.flow().defining_op(quotient->lhs()) : nullptr;
  }
  const auto layer = Layer::of(r, op);
  constexpr double kRounding = 1e-7;
  return layer && op->kind == Kind::Linear && layer->input == x && layer->bias == kNoValue &&
         !clamp_of(*op) && width_of(r[value]) == 1 &&
         std::abs(uniform_element(r[layer->weight]).value_or(NAN) * count - 1) < kRounding;
}

}  // namespace

bool is_centring(const Rewriter& r, const Op& op) {
  const auto pair = as<BinaryOp>(op);
  return pair && function_of(r.graph(), op) == Xnn::Subtract &&
         is_row_mean_of(r, pair->rhs(), pair->lhs());
}

}  // namespace modelwhy::passes
