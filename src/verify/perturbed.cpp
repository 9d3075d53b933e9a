#include "verify/perturbed.h"

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "ir/elements.h"

namespace modelwhy {
namespace {

// In units of the last place. A long sum rounds anew only if its terms move by the last place of
// the total. With few bits, a longer step would show how the function curves.
constexpr std::array<uint64_t, kPerturbationRounds> kLongestSteps = {4, 16, 64, 256, 256, 256};
constexpr std::array<uint64_t, kPerturbationRounds> kLongestHalfSteps = {1, 1, 1, 1, 2, 2};
constexpr double kLargestCount = 256;

// All biases and scales of norms are perturbed. Most large weights stay mapped.
constexpr int64_t kSmallWeightElements = 1 << 16;
constexpr int64_t kMostLargeElements = 1 << 22;

// Elsewhere a constant may have to be exact, as an exponent or a threshold. A weight may be
// transposed or cast on its way.
bool is_smooth_in_constants(const Op& op) {
  // clang-format off
  static const std::set<std::string_view> types = {
      "add", "sub", "mul", "div", "addmm", "linear", "mm", "bmm", "convolution", "embedding",
      "native_layer_norm", "native_group_norm", "_native_batch_norm_legit_no_training",
      "permute_copy", "t_copy", "_to_dim_order_copy", "Add", "Subtract", "Multiply", "Div",
      "FullyConnected", "BatchMatrixMultiply", "Conv2d", "DepthwiseConv2d", "ConvTranspose2d",
      "StaticTranspose"};
  // clang-format on
  return types.contains(op.type);
}

// A double may be a scalar for floats, so it moves as they do.
int fraction_bits(DType dtype) { return dtype == DType::F16 ? 10 : dtype == DType::BF16 ? 7 : 23; }

double perturbed_number(double number, DType dtype, const Perturbation& perturbation) {
  const bool is_count = !perturbation.moves_wholes && std::abs(number) <= kLargestCount &&
                        number == std::round(number);
  if (!std::isnormal(number) || is_count) return number;
  // The mixing function of SplitMix64.
  uint64_t hash =
      std::bit_cast<uint64_t>(std::abs(number)) + (perturbation.round + 1) * 0x9E3779B97F4A7C15U;
  hash = (hash ^ hash >> 30U) * 0xBF58476D1CE4E5B9U;
  hash = (hash ^ hash >> 27U) * 0x94D049BB133111EBU;
  const uint64_t longest = bits_of(dtype) == 16
                               ? kLongestHalfSteps.at(perturbation.round)
                               : kLongestSteps.at(perturbation.round) * perturbation.stretch;
  const int exponent = std::ilogb(number);
  const double step =
      std::ldexp(static_cast<double>(1 + (hash >> 32U) % longest), exponent - fraction_bits(dtype));
  if (std::ilogb(std::abs(number) + step) != exponent) return number;  // it would be rounded
  return number + std::copysign(step, number) *
                      (hash >> 63U == 0 ? perturbation.direction : -perturbation.direction);
}

}  // namespace

Value perturbed(Value tensor, const Perturbation& perturbation) {
  if (!tensor.is_tensor() || !is_float(part_type(tensor.dtype))) return tensor;
  const DType dtype = part_type(tensor.dtype);
  std::vector<double> elements = elements_of(as_real(tensor));
  for (double& element : elements) element = perturbed_number(element, dtype, perturbation);
  tensor.data = encode_elements(dtype, elements);
  return tensor;
}

Graph with_weights_perturbed(Graph method, const Perturbation& perturbation) {
  std::map<ValueId, ValueId> copies;
  int64_t large_elements = 0;
  for (Op& op : method.ops) {
    for (Attr& attr : op.attrs) {
      if (op.type == "full" && attr.name == "value" && attr.type == Attr::Type::Float)
        attr.real = perturbed_number(attr.real, method[op.outputs.at(0)].dtype, perturbation);
    }
    if (!is_smooth_in_constants(op)) continue;
    for (ValueId& input : op.inputs) {
      const Value& weight = method[input];
      if (!weight.is_tensor() || !weight.is_constant() || !is_float(weight.dtype) ||
          weight.data.empty())
        continue;
      if (!copies.contains(input)) {
        const int64_t large = weight.elements() > kSmallWeightElements ? weight.elements() : 0;
        if (large_elements + large > kMostLargeElements) continue;
        large_elements += large;
        copies[input] = method.add({.dtype = weight.dtype,
                                    .shape = weight.shape,
                                    .dim_order = weight.dim_order,
                                    .storage = Storage::Constant,
                                    .data = perturbed(weight, perturbation).data});
      }
      input = copies[input];
    }
  }
  return method;
}

}  // namespace modelwhy
