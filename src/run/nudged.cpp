#include "run/nudged.h"

#include <cmath>
#include <random>
#include <set>

#include "graph/elements.h"

namespace modelwhy {
namespace {

// Biases and the scales of norms are enough, and the large weights stay mapped.
constexpr int64_t kMostNudgedElements = 1 << 16;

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
  return value.is_tensor() && value.is_constant() && is_float(value.dtype) && !value.data.empty() &&
         value.elements() <= kMostNudgedElements;
}

// The first byte of an element holds its last bits.
Value nudged(const Value& weight, std::mt19937& random) {
  const std::vector<double> elements = elements_of(weight);
  std::vector<uint8_t> bytes(weight.data.data(), weight.data.data() + weight.data.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!std::isnormal(elements[i])) continue;
    uint8_t& low = bytes.at(i * bits_of(weight.dtype) / 8);
    low += low == UINT8_MAX || (low > 0 && random() % 2 == 0) ? -1 : 1;
  }
  return {.dtype = weight.dtype,
          .shape = weight.shape,
          .dim_order = weight.dim_order,
          .storage = Storage::Constant,
          .data = Bytes::of(std::move(bytes))};
}

}  // namespace

Graph with_weights_nudged(Graph method) {
  std::mt19937 random(1);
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
