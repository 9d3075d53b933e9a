#include "evaluate/plain.h"

#include <algorithm>
#include <cmath>

#include "ir/elements.h"

namespace modelwhy {
namespace {

double within_range_of(DType dtype, double number) {
  if (dtype == DType::Bool) return number != 0 ? 1 : 0;
  if (is_float(dtype) || is_float8(dtype)) return number;
  const bool is_signed = dtype >= DType::I4 && dtype <= DType::I64;
  const double end = std::ldexp(1, bits_of(dtype) - (is_signed ? 1 : 0));
  return std::isnan(number) ? 0 : std::clamp(number, is_signed ? -end : 0, std::nextafter(end, 0));
}

}  // namespace

Value plain_tensor(const Value& value, DType dtype) {
  if (value.literal) {
    const double number = value.literal->is_number() ? value.literal->as_number() : 0;
    return {.dtype = dtype, .data = encode_elements(dtype, {within_range_of(dtype, number)})};
  }
  Value plain{.dtype = value.dtype, .shape = value.logical_shape(), .data = value.data};
  if (!value.dim_order.empty()) plain.data = transposed_data(value, inverse_of(value.dim_order));
  if (dtype == value.dtype) return plain;
  std::vector<double> numbers = elements_of(plain);
  for (double& number : numbers) number = within_range_of(dtype, number);
  return {.dtype = dtype, .shape = plain.shape, .data = encode_elements(dtype, numbers)};
}

}  // namespace modelwhy
