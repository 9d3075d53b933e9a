#include <algorithm>
#include <cmath>
#include <numbers>

#include "evaluate/functions.h"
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

double sigmoid(double x) {
  static const reference::Function function = reference::function_of(Xnn::Sigmoid);
  return function(x, 0);
}

using Unary = double (*)(double x, double alpha, double beta);

// Those that a .pte does not have.
const std::map<std::string, Unary>& unary_functions() {
  using D = double;
  static const std::map<std::string, Unary> functions = {
      {"atan", [](D x, D, D) { return std::atan(x); }},
      {"cast", [](D x, D, D) { return x; }},
      {"clamped_relu", [](D x, D a, D b) { return std::min(x < 0 ? a * x : x, b); }},
      {"clip", [](D x, D a, D b) { return std::min(std::max(x, a), b); }},
      {"exp2", [](D x, D, D) { return std::exp2(x); }},
      {"linear_activation", [](D x, D a, D b) { return a * x + b; }},
      {"relu", [](D x, D, D) { return std::max(x, 0.0); }},
      {"relu6", [](D x, D, D) { return std::clamp(x, 0.0, 6.0); }},
      {"scaled_tanh", [](D x, D a, D b) { return a * std::tanh(b * x); }},
      {"sigmoid_hard", [](D x, D a, D b) { return std::clamp(a * x + b, 0.0, 1.0); }},
      {"sign", [](D x, D, D) -> D { return (x > 0) - (x < 0); }},
      {"silu", [](D x, D, D) { return x * sigmoid(x); }},
      {"softplus", [](D x, D, D) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
      {"softsign", [](D x, D, D) { return x / (1 + std::abs(x)); }},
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
  const reference::Function known =
      reference::function_of(mode == "EXACT"                ? Xnn::Gelu
                             : mode == "TANH_APPROXIMATION" ? Xnn::ApproxGelu
                                                            : Xnn::None);
  const auto function = [&](double x) {
    return known != nullptr ? known(x, 0) : x * sigmoid(1.702 * x);
  };
  return mapped(node, function, node.tensor("x"));
}

Bytes shared(const Node& node) {
  const reference::Function function =
      reference::function_of_mil(node.type() == "logical_xor" ? "not_equal" : node.type());
  if (node.has("y")) return mapped(node, function, node.tensor("x"), node.tensor("y"));
  const double alpha = number_or(node, "alpha", 0);
  return mapped(
      node, [&](double x) { return function(x, alpha); }, node.tensor("x"));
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
  for (const std::string_view type : reference::mil_types()) kernels[std::string(type)] = shared;
  kernels["logical_xor"] = shared;
  return kernels;
}

}  // namespace modelwhy::coreml
