#include "graph/value.h"

namespace modelwhy {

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
  std::string text = modelwhy::describe(dtype, logical_shape());
  if (dynamic) text.insert(text.find('['), "<=");
  return text;
}

}  // namespace modelwhy
