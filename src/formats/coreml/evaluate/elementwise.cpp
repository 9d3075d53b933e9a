#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/coreml/evaluate/kernels.h"

namespace modelwhy::coreml {
namespace {

// Applies `function` to the elements of the operands, after broadcasting.
template <typename Function, typename... Operands>
Bytes mapped(const Node& node, Function function, const Operands&... operands) {
  const Value& output = node.output();
  Sink sink(output.dtype);
  [&](auto... sources) {
    for (int64_t left = output.elements(); left > 0; --left) sink.push(function(sources.next()...));
  }(Source(stretched(operands, output.shape))...);
  return sink.take();
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

using Unary = double (*)(double x, double alpha, double beta);

const std::map<std::string, Unary>& unary_functions() {
  using D = double;
  static const std::map<std::string, Unary> functions = {
      {"abs", [](D x, D, D) { return std::abs(x); }},
      {"atan", [](D x, D, D) { return std::atan(x); }},
      {"cast", [](D x, D, D) { return x; }},
      {"ceil", [](D x, D, D) { return std::ceil(x); }},
      {"clamped_relu", [](D x, D a, D b) { return std::min(x < 0 ? a * x : x, b); }},
      {"clip", [](D x, D a, D b) { return std::min(std::max(x, a), b); }},
      {"cos", [](D x, D, D) { return std::cos(x); }},
      {"elu", [](D x, D a, D) { return x > 0 ? x : a * std::expm1(x); }},
      {"erf", [](D x, D, D) { return std::erf(x); }},
      {"exp", [](D x, D, D) { return std::exp(x); }},
      {"exp2", [](D x, D, D) { return std::exp2(x); }},
      {"floor", [](D x, D, D) { return std::floor(x); }},
      {"leaky_relu", [](D x, D a, D) { return x < 0 ? a * x : x; }},
      {"linear_activation", [](D x, D a, D b) { return a * x + b; }},
      {"logical_not", [](D x, D, D) -> D { return x == 0; }},
      {"relu", [](D x, D, D) { return std::max(x, 0.0); }},
      {"relu6", [](D x, D, D) { return std::clamp(x, 0.0, 6.0); }},
      {"scaled_tanh", [](D x, D a, D b) { return a * std::tanh(b * x); }},
      {"sigmoid", [](D x, D, D) { return sigmoid(x); }},
      {"sigmoid_hard", [](D x, D a, D b) { return std::clamp(a * x + b, 0.0, 1.0); }},
      {"sign", [](D x, D, D) -> D { return (x > 0) - (x < 0); }},
      {"silu", [](D x, D, D) { return x * sigmoid(x); }},
      {"sin", [](D x, D, D) { return std::sin(x); }},
      {"softplus", [](D x, D, D) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
      {"softsign", [](D x, D, D) { return x / (1 + std::abs(x)); }},
      {"sqrt", [](D x, D, D) { return std::sqrt(x); }},
      {"square", [](D x, D, D) { return x * x; }},
      {"tanh", [](D x, D, D) { return std::tanh(x); }},
      {"threshold", [](D x, D a, D) { return std::max(x, a); }},
      {"thresholded_relu", [](D x, D a, D) { return x >= a ? x : 0; }},
  };
  return functions;
}

Bytes unary(const Node& node) {
  const Unary function = unary_functions().at(node.type());
  const double alpha = number_or(node, "alpha", 0);
  const double beta = number_or(node, "beta", 0);
  return mapped(
      node, [&](double x) { return function(x, alpha, beta); }, node.tensor("x"));
}

// inverse, log and rsqrt, which add an epsilon first.
Bytes guarded(const Node& node) {
  const bool is_log = node.type() == "log";
  const bool is_root = node.type() == "rsqrt";
  const double epsilon = number_or(node, "epsilon", is_log ? 1e-45 : is_root ? 1e-12 : 1e-4);
  const auto function = [&](double x) {
    return is_log ? std::log(x + epsilon) : 1 / (is_root ? std::sqrt(x + epsilon) : x + epsilon);
  };
  return mapped(node, function, node.tensor("x"));
}

Bytes gelu(const Node& node) {
  const std::string mode = node.text("mode", "EXACT");
  const bool is_exact = mode == "EXACT";
  const bool is_tanh = mode == "TANH_APPROXIMATION";
  const auto function = [&](double x) {
    if (is_exact) return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    if (!is_tanh) return x * sigmoid(1.702 * x);
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  };
  return mapped(node, function, node.tensor("x"));
}

using Binary = double (*)(double, double);

const std::map<std::string, Binary>& binary_functions() {
  using D = double;
  static const std::map<std::string, Binary> functions = {
      {"add", [](D x, D y) { return x + y; }},
      {"sub", [](D x, D y) { return x - y; }},
      {"mul", [](D x, D y) { return x * y; }},
      {"real_div", [](D x, D y) { return x / y; }},
      {"floor_div", [](D x, D y) { return std::floor(x / y); }},
      {"mod", [](D x, D y) { return x - y * std::floor(x / y); }},
      {"pow", [](D x, D y) { return std::pow(x, y); }},
      {"maximum", [](D x, D y) { return std::max(x, y); }},
      {"minimum", [](D x, D y) { return std::min(x, y); }},
      {"equal", [](D x, D y) -> D { return x == y; }},
      {"not_equal", [](D x, D y) -> D { return x != y; }},
      {"less", [](D x, D y) -> D { return x < y; }},
      {"less_equal", [](D x, D y) -> D { return x <= y; }},
      {"greater", [](D x, D y) -> D { return x > y; }},
      {"greater_equal", [](D x, D y) -> D { return x >= y; }},
      {"logical_and", [](D x, D y) -> D { return x != 0 && y != 0; }},
      {"logical_or", [](D x, D y) -> D { return x != 0 || y != 0; }},
      {"logical_xor", [](D x, D y) -> D { return x != y; }},
  };
  return functions;
}

Bytes binary(const Node& node) {
  return mapped(node, binary_functions().at(node.type()), node.tensor("x"), node.tensor("y"));
}

Bytes select(const Node& node) {
  return mapped(
      node, [](double condition, double a, double b) { return condition != 0 ? a : b; },
      node.tensor("cond"), node.tensor("a"), node.tensor("b"));
}

// An optional argument with an element for each position along `axis`, or one for all.
Value per_axis(const Node& node, std::string_view name, int64_t axis, double fallback = 0) {
  if (!node.has(name)) return {.data = stored(DType::F32, std::vector{fallback})};
  return along(node.tensor(name), node.output().rank(), axis);
}

Bytes prelu(const Node& node) {
  return mapped(
      node, [](double x, double alpha) { return x < 0 ? alpha * x : x; }, node.tensor("x"),
      per_axis(node, "alpha", 1));
}

Bytes batch_norm(const Node& node) {
  const double epsilon = number_or(node, "epsilon", 1e-5);
  const auto function = [&](double x, double mean, double variance, double gamma, double beta) {
    return (x - mean) / std::sqrt(variance + epsilon) * gamma + beta;
  };
  return mapped(node, function, node.tensor("x"), per_axis(node, "mean", 1),
                per_axis(node, "variance", 1), per_axis(node, "gamma", 1, 1),
                per_axis(node, "beta", 1));
}

Bytes requantize(const Node& node) {
  const bool rounds = node.type() == "quantize";
  const auto function = [&](double x, double scale, double zero) {
    return rounds ? std::nearbyint(x / scale) + zero : (x - zero) * scale;
  };
  const int64_t axis = node.integer("axis", 0);
  return mapped(node, function, node.tensor("input"), per_axis(node, "scale", axis),
                per_axis(node, "zero_point", axis));
}

}  // namespace

Kernels elementwise_kernels() {
  Kernels kernels = {{"inverse", guarded},       {"log", guarded},
                     {"rsqrt", guarded},         {"gelu", gelu},
                     {"select", select},         {"prelu", prelu},
                     {"batch_norm", batch_norm}, {"quantize", requantize},
                     {"dequantize", requantize}};
  for (const auto& [type, function] : unary_functions()) kernels[type] = unary;
  for (const auto& [type, function] : binary_functions()) kernels[type] = binary;
  return kernels;
}

}  // namespace modelwhy::coreml
