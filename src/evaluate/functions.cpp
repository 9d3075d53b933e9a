#include "evaluate/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace modelwhy::reference {
namespace {

using D = double;
constexpr double kSqrt2OverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

struct Meaning {
  Xnn node;
  Aten kernel;  // if no node has its function
  std::string_view mil;
  Function function;
};

// A clamp's bounds are applied as any node's are.
constexpr Meaning kMeanings[] = {
    {Xnn::Abs, {}, "abs", [](D x, D) { return std::abs(x); }},
    {Xnn::Add, {}, "add", [](D x, D y) { return x + y; }},
    {Xnn::ApproxGelu,
     {},
     "",
     [](D x, D) { return x / (1 + std::exp(-2 * kSqrt2OverPi * (x + 0.044715 * x * x * x))); }},
    {Xnn::Ceiling, {}, "ceil", [](D x, D) { return std::ceil(x); }},
    {Xnn::Clamp, {}, "", [](D x, D) { return x; }},
    {Xnn::Cos, {}, "cos", [](D x, D) { return std::cos(x); }},
    {Xnn::Div, {}, "real_div", [](D x, D y) { return x / y; }},
    {Xnn::ELU, {}, "elu", [](D x, D y) { return x > 0 ? x : y * std::expm1(x); }},
    {Xnn::Exp, {}, "exp", [](D x, D) { return std::exp(x); }},
    {Xnn::Floor, {}, "floor", [](D x, D) { return std::floor(x); }},
    {Xnn::Gelu, {}, "", [](D x, D) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
    {Xnn::Hardswish, {}, "", [](D x, D) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {Xnn::LeakyReLU, {}, "leaky_relu", [](D x, D y) { return x < 0 ? y * x : x; }},
    {Xnn::Log, {}, "", [](D x, D) { return std::log(x); }},
    {Xnn::Maximum, {}, "maximum", [](D x, D y) { return std::isnan(y) ? y : std::max(x, y); }},
    {Xnn::Minimum, {}, "minimum", [](D x, D y) { return std::isnan(y) ? y : std::min(x, y); }},
    {Xnn::Multiply, {}, "mul", [](D x, D y) { return x * y; }},
    {Xnn::Negate, {}, "", [](D x, D) { return -x; }},
    {Xnn::PReLU, {}, "", [](D x, D y) { return x < 0 ? y * x : x; }},
    {Xnn::ReciprocalSquareRoot, {}, "", [](D x, D) { return 1 / std::sqrt(x); }},
    {Xnn::Sigmoid, {}, "sigmoid", [](D x, D) { return 1 / (1 + std::exp(-x)); }},
    {Xnn::Sin, {}, "sin", [](D x, D) { return std::sin(x); }},
    {Xnn::Square, {}, "square", [](D x, D) { return x * x; }},
    {Xnn::SquareRoot, {}, "sqrt", [](D x, D) { return std::sqrt(x); }},
    {Xnn::Subtract, {}, "sub", [](D x, D y) { return x - y; }},
    {Xnn::Tanh, {}, "tanh", [](D x, D) { return std::tanh(x); }},
    {{}, Aten::Eq, "equal", [](D x, D y) -> D { return x == y; }},
    {{}, Aten::Erf, "erf", [](D x, D) { return std::erf(x); }},
    {{}, Aten::Ge, "greater_equal", [](D x, D y) -> D { return x >= y; }},
    {{}, Aten::Gt, "greater", [](D x, D y) -> D { return x > y; }},
    {{}, Aten::Le, "less_equal", [](D x, D y) -> D { return x <= y; }},
    {{}, Aten::LogicalAnd, "logical_and", [](D x, D y) -> D { return x != 0 && y != 0; }},
    {{}, Aten::LogicalNot, "logical_not", [](D x, D) -> D { return x == 0; }},
    {{}, Aten::LogicalOr, "logical_or", [](D x, D y) -> D { return x != 0 || y != 0; }},
    {{}, Aten::Lt, "less", [](D x, D y) -> D { return x < y; }},
    {{}, Aten::Ne, "not_equal", [](D x, D y) -> D { return x != y; }},
    {{}, Aten::Pow, "pow", [](D x, D y) { return std::pow(x, y); }},
    {{}, Aten::Reciprocal, "", [](D x, D) { return 1 / x; }},
    {{}, {}, "floor_div", [](D x, D y) { return std::floor(x / y); }},
    {{}, {}, "mod", [](D x, D y) { return x - y * std::floor(x / y); }},
};

template <typename Key>
Function meaning_of(Key key, Key Meaning::*column) {
  const Meaning* found = std::ranges::find(kMeanings, key, column);
  return key == Key() || found == std::end(kMeanings) ? nullptr : found->function;
}

}  // namespace

Function function_of(Xnn node) { return meaning_of(node, &Meaning::node); }

Function function_of(const Op& op) {
  const Xnn node = op.function();
  return node != Xnn::None ? function_of(node) : meaning_of(op.def->aten, &Meaning::kernel);
}

Function function_of_mil(std::string_view type) { return meaning_of(type, &Meaning::mil); }

std::vector<std::string_view> mil_types() {
  std::vector<std::string_view> types;
  for (const Meaning& meaning : kMeanings) {
    if (!meaning.mil.empty()) types.push_back(meaning.mil);
  }
  return types;
}

}  // namespace modelwhy::reference
