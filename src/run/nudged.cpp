#include "run/nudged.h"

#include <cmath>
#include <random>
#include <set>

#include "graph/elements.h"

namespace modelwhy {
namespace {

// Biases and the scales of norms are enough, and the large weights stay mapped.
constexpr int64_t kMostElements = 1 << 16;

// Elsewhere a constant may have to be exact, as an exponent or a threshold.
bool is_smooth_in_constants(const Op& op) {
  // clang-format off
  static const std::set<std::string_view> types = {
      "add", "sub", "mul", "div", "addmm", "linear", "mm", "convolution", "native_layer_norm",
      "native_group_norm", "Add", "Subtract", "Multiply", "Div", "FullyConnected", "Conv2d",
      "DepthwiseConv2d", "ConvTranspose2d"};
  // clang-format on
  return types.contains(op.type);
}

bool is_small_weight(const Value& value) {
  return value.is_tensor() && value.is_constant() && value.dtype == DType::F32 &&
         !value.data.empty() && value.elements() <= kMostElements;
}

Value nudged(const Value& weight, std::mt19937& random) {
  std::vector<double> elements = elements_of(weight);
  for (double& element : elements) {
    const auto old = static_cast<float>(element);
    const float next = std::nextafter(old, random() % 2 == 0 ? -INFINITY : INFINITY);
    if (std::isnormal(old) && std::isnormal(next)) element = next;
  }
  return {.dtype = weight.dtype,
          .shape = weight.shape,
          .dim_order = weight.dim_order,
          .storage = Storage::Constant,
          .data = encode_elements(weight.dtype, elements)};
}

}  // namespace

Graph with_weights_nudged(Graph method) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a check must repeat
  for (Op& op : method.ops) {
    if (!is_smooth_in_constants(op)) continue;
    for (ValueId& input : op.inputs) {
      if (input != kNoValue && is_small_weight(method[input]))
        input = method.add(nudged(method[input], random));
    }
  }
  return method;
}

}  // namespace modelwhy
