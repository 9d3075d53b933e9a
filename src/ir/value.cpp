#include "ir/value.h"

#include <fmt/format.h>

#include "base/text.h"

namespace modelwhy {
namespace {

std::string describe_unsized(const Value& value) {
  if (value.sizing.free_axes.empty()) return "?";
  std::vector<std::string> sizes;
  for (const int64_t size : value.shape) sizes.push_back(std::to_string(size));
  for (const int64_t axis : value.sizing.free_axes) sizes.at(axis) = "?";
  return fmt::format("{}[{}]", name_of(value.dtype), join(sizes, ","));
}

}  // namespace

bool Quantization::same_as(const Quantization& other) const {
  return scheme == other.scheme && scale == other.scale && zero_point == other.zero_point &&
         axis == other.axis && block_size == other.block_size && scales_key == other.scales_key &&
         scales.text() == other.scales.text();
}

bool Value::same_quantization(const Value& other) const {
  if (!quantization || !other.quantization) return !quantization && !other.quantization;
  return quantization->same_as(*other.quantization);
}

bool Value::same_type(const Value& other) const {
  return is_tensor() && other.is_tensor() && dtype == other.dtype && shape == other.shape &&
         dim_order == other.dim_order && same_quantization(other);
}

std::string Value::describe() const {
  if (!is_tensor()) return literal->is_number() ? std::string(name_of(dtype)) : "other";
  if (!sizing.sized) return describe_unsized(*this);
  std::string text = dim_order.empty() ? modelwhy::describe(dtype, shape)
                                       : modelwhy::describe(dtype, logical_shape());
  if (dynamic) text.insert(text.find('['), "<=");
  return text;
}

}  // namespace modelwhy
