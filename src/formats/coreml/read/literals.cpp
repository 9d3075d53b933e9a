#include "formats/coreml/read/literals.h"

#include <algorithm>
#include <cmath>

namespace modelwhy::coreml {

bool is_in_range(DType dtype, double number) {
  if (is_float(dtype)) return true;
  if (dtype == DType::Bool) return number == 0 || number == 1;
  const bool is_signed = dtype >= DType::I4 && dtype <= DType::I64;
  const double end = std::ldexp(1, bits_of(dtype) - (is_signed ? 1 : 0));
  return number < end && number >= (is_signed ? -end : 0);
}

Bytes data_of_numbers(DType dtype, const std::vector<double>& numbers) {
  const auto fits = [&](double number) { return is_in_range(dtype, number); };
  return std::ranges::all_of(numbers, fits) ? encode_elements(dtype, numbers) : Bytes();
}

}  // namespace modelwhy::coreml
