// An activation has many spellings, so this pass does not match their shapes. It finds elementwise
// expressions of one tensor, and compares their values with those of the functions that it knows.

#include "passes/simplify/activations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

#include "evaluate/functions.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr size_t kMostOps = 12;
constexpr double kCubicTerm = 0.044715;
constexpr double kSqrt2OverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

template <Xnn kNode>
double value_of(double x) {
  return reference::function_of(kNode)(x, 0);
}
double hard_sigmoid(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }

double mish(double x) { return x * std::tanh(std::log1p(std::exp(x))); }

// With s = sigmoid(x) and q = 1 - s, tanh(softplus(x)) is s (1 + q) / (1 + q^2).
ValueId mish_of(Rewriter& r, ValueId x) {
  const ValueId s = node(r, Xnn::Sigmoid, {x});
  const ValueId q = binary(r, Xnn::Subtract, scalar(r, 1), s);
  const ValueId above = binary(r, Xnn::Multiply, add(r, q, 1), s);
  return binary(r, Xnn::Multiply, binary(r, Xnn::Div, above, add(r, node(r, Xnn::Square, {q}), 1)),
                x);
}

bool has_approximate_gelu(const Rewriter& r) {
  return definition_of(Xnn::ApproxGelu).since_minor <= r.options().runtime_minor;
}

struct Activation {
  double (*value)(double);
  size_t nodes;
  ValueId (*build)(Rewriter&, ValueId);
};

std::vector<Activation> known_activations(const Rewriter& rewriter) {
  return {
      {value_of<Xnn::Gelu>, 1, [](Rewriter& r, ValueId x) { return node(r, Xnn::Gelu, {x}); }},
      {value_of<Xnn::ApproxGelu>, has_approximate_gelu(rewriter) ? 1U : 6U, approximate_gelu},
      {value_of<Xnn::Hardswish>, 1,
       [](Rewriter& r, ValueId x) { return node(r, Xnn::Hardswish, {x}); }},
      {value_of<Xnn::Sigmoid>, 1,
       [](Rewriter& r, ValueId x) { return node(r, Xnn::Sigmoid, {x}); }},
      {[](double x) { return std::clamp(x, 0.0, 6.0); }, 1,
       [](Rewriter& r, ValueId x) { return clamp(r, x, 0, 6); }},
      {[](double x) { return x * value_of<Xnn::Sigmoid>(x); }, 2,
       [](Rewriter& r, ValueId x) {
         return binary(r, Xnn::Multiply, x, node(r, Xnn::Sigmoid, {x}));
       }},
      {mish, 8, mish_of},
      {hard_sigmoid, 3,
       [](Rewriter& r, ValueId x) { return clamp(r, add(r, multiply(r, x, 1.0 / 6), 0.5), 0, 1); }},
  };
}

std::optional<double> apply(const Op& op, double a, double b) {
  // The kernels are never lowered, and may be part of an activation all the same.
  if (op.is(Aten::Log1p)) return std::log1p(a);
  if (op.is(Aten::Gt) && op.inputs.size() == 1) return a > ElementwiseKernel{op}.other_number();
  if (!op.is(Xnn::Add, Xnn::Subtract, Xnn::Multiply, Xnn::Div, Xnn::Minimum, Xnn::Maximum,
             Xnn::Clamp, Xnn::Negate, Xnn::Square, Xnn::Exp, Xnn::Tanh, Xnn::Sigmoid, Aten::Exp,
             Aten::Erf))
    return {};
  const double result = reference::function_of(op)(a, b);
  const std::optional<Bounds> bounds = clamp_of(op);
  return bounds ? std::min(std::max(result, bounds->low), bounds->high) : result;
}

bool is_single(const Value& value) {
  return is_plain_float(value) && value.dtype == DType::F32 && value.dim_order.empty();
}

// Ops that compute one tensor from another and from scalars.
class Expression {
 public:
  Expression(const Rewriter& r, const Op& last) : r_(r), leaves_{last.result()} {}

  // Takes in the latest op that makes a leaf. False if that cannot be done.
  bool grow() {
    const ValueId leaf =
        std::ranges::max(leaves_, {}, [&](ValueId value) { return r_.flow().producer(value); });
    const Op* op = r_.flow().defining_op(leaf);
    if (op == nullptr || !(is_single(r_[leaf]) || (op->is(Aten::Gt) && !ops_.empty())) ||
        !(WhereKernel::matches(*op) || apply(*op, 1, 1)) || ops_.size() == kMostOps)
      return false;
    const auto is_member = [&](OpId id) {
      return std::ranges::count(ops_, &r_.graph().ops[id]) > 0;
    };
    if (!ops_.empty() &&
        (r_.flow().is_returned(leaf) || !std::ranges::all_of(r_.flow().consumers(leaf), is_member)))
      return false;
    leaves_.erase(leaf);
    ops_.insert(ops_.begin(), op);
    for (const ValueId input : op->inputs) {
      if (const auto number = uniform_value(r_.graph(), r_.flow(), input)) {
        numbers_[input] = *number;
      } else {
        leaves_.insert(input);
      }
    }
    return !leaves_.empty();
  }

  ValueId input() const { return leaves_.size() == 1 ? *leaves_.begin() : kNoValue; }
  size_t size() const { return ops_.size(); }
  // In nodes, of which a kernel takes as long as ten or more.
  size_t cost() const {
    constexpr size_t kMoreForAKernel = 9;
    return size() + kMoreForAKernel * std::ranges::count_if(ops_, &Op::is_kernel);
  }

  // Probes grow by 7% a step, so they fall on both sides of any corner, and reach far enough to
  // show a clamp. The slack is that of constants rounded to float.
  bool equals(double (*function)(double)) {
    constexpr double kSlack = 1e-6;
    constexpr int kSteps = 500;
    for (int step = 0; step < kSteps; ++step) {
      const double size = 1e-3 * std::pow(1.07, step);
      for (const double x : {size, -size}) {
        const double expected = function(x);
        if (!(std::abs(at(x) - expected) <=
              kSlack * std::max(std::abs(expected), std::min(size, 1.0))))
          return false;
      }
    }
    // Where it has levelled off there is no slack: a guard such as sigmoid(x) + 1e-9 must stay.
    constexpr double kFar = 1e37;
    return std::ranges::all_of(std::array{-kFar, kFar}, [&](double x) {
      const double expected = function(x);
      return expected == function(2 * x) ? static_cast<float>(at(x)) == static_cast<float>(expected)
                                         : std::abs(at(x) - expected) <= kSlack * kFar;
    });
  }

 private:
  double at(double x) {
    numbers_[input()] = x;
    for (const Op* op : ops_) {
      const auto where = as<WhereKernel>(op);
      x = numbers_[op->result()] =
          where
              ? numbers_.at(numbers_.at(where->condition()) != 0 ? where->if_true()
                                                                 : where->if_false())
              : apply(*op, numbers_.at(op->inputs.front()), numbers_.at(op->inputs.back())).value();
    }
    return x;
  }

  const Rewriter& r_;
  std::set<ValueId> leaves_;
  std::vector<const Op*> ops_;  // in program order
  std::map<ValueId, double> numbers_;
};

}  // namespace

// (1 + tanh u) / 2 is sigmoid(2u).
ValueId approximate_gelu(Rewriter& r, ValueId x) {
  if (has_approximate_gelu(r)) return node(r, Xnn::ApproxGelu, {x});
  const ValueId slope = add(
      r, multiply(r, node(r, Xnn::Square, {x}), 2 * kSqrt2OverPi * kCubicTerm), 2 * kSqrt2OverPi);
  return binary(r, Xnn::Multiply, node(r, Xnn::Sigmoid, {binary(r, Xnn::Multiply, slope, x)}), x);
}

namespace {

void fuse_activation(Rewriter& r, const Op& op) {
  if (op.kind != Kind::Unary && op.kind != Kind::Binary) return;
  Expression expression(r, op);
  while (expression.grow()) {
    if (expression.input() == kNoValue || expression.size() < 2) continue;
    for (const Activation& known : known_activations(r)) {
      if (known.nodes >= expression.cost() || !expression.equals(known.value)) continue;
      require(r.numerics().may_be_approximate(op.result()), kLastBitsMatter);
      require(r.numerics().may_flush(op), kDenormalsMatter);
      return r.replace(known.build(r, expression.input()));
    }
  }
}

}  // namespace

const Pass kActivations = {.info = {.name = "activations",
                                    .description = "decomposed activations fused",
                                    .phase = Phase::Simplify,
                                    .exactness = Exactness::Rounding},
                           .body = fuse_activation,
                           .gains_little = true};

}  // namespace modelwhy::passes
