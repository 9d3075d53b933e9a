#include "evaluate/difference.h"

#include <algorithm>
#include <cmath>

#include "evaluate/error.h"
#include "evaluate/plain.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

Ints long_axes_of(const Value& value) {
  Ints sizes = value.is_tensor() ? as_real(value).logical_shape() : Ints();
  std::erase(sizes, 1);
  return sizes;
}

}  // namespace

Value comparable_numbers(const Value& value) {
  if (value.literal)
    return plain_tensor(value, value.literal->type == Attr::Type::Float ? DType::F64 : DType::I64);
  const Value real = as_real(value);
  return plain_tensor(real, real.dtype);
}

bool holds_amounts(const Value& tensor) {
  constexpr double kMostClasses = 32;
  return is_float(tensor.dtype) || is_float8(tensor.dtype) ||
         (bits_of(tensor.dtype) == 8 && usual_size(tensor) > kMostClasses);
}

double OutputDifference::gravity() const {
  if (not_finite > 0) return INFINITY;
  if (unequal > 0) return static_cast<double>(unequal) / static_cast<double>(elements);
  return max_error.value_or(0);
}

bool have_like_shapes(const Value& expected, const Value& actual) {
  const auto is_numeric = [](const Value& value) {
    return value.literal || has_numbers(as_real(value));
  };
  return is_numeric(expected) && is_numeric(actual) &&
         long_axes_of(expected) == long_axes_of(actual);
}

OutputDifference difference_between(const Value& expected, const Value& actual) {
  Value first = comparable_numbers(expected);
  const Value second = comparable_numbers(actual);
  const bool are_amounts = holds_amounts(first);
  if (are_amounts && !is_float(first.dtype)) first = plain_tensor(first, DType::F32);
  // Against nothing but zeros, any value is wholly wrong.
  const ErrorMeasure measure(first, {.least_size = usual_size(first) > 0 ? 0 : usual_size(second)});
  OutputDifference difference{.elements = first.elements()};
  double largest = 0;
  for (int64_t i = 0; i < difference.elements; ++i) {
    const double error = measure.at(i, element_at(second.dtype, second.data, i));
    if (std::isfinite(error)) {
      largest = std::max(largest, error);
    } else {
      ++(are_amounts ? difference.not_finite : difference.unequal);
    }
  }
  if (are_amounts) difference.max_error = largest;
  return difference;
}

}  // namespace modelwhy
