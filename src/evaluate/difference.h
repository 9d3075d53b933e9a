#pragma once

#include <optional>

#include "ir/value.h"

// How far the output of one model is from that of another, which may differ in type and layout.
namespace modelwhy {

struct OutputDifference {
  int64_t elements = 0;
  // Of floats: the largest error, as ErrorMeasure has it, among those that are finite in both.
  std::optional<double> max_error;
  int64_t not_finite = 0;  // floats that differ where either is a NaN or an infinity
  int64_t unequal = 0;     // integers that differ

  // Orders differences: NaNs first, then the error or the share of integers.
  double gravity() const;
};

// A tensor in its logical order, for any result that `have_like_shapes` takes.
Value comparable_numbers(const Value& value);
// Pixels and quantized values are rounded floats. Bytes that stay small are a mask or classes.
bool holds_amounts(const Value& tensor);

// Whether both hold numbers, in shapes that differ at most by axes of size 1.
bool have_like_shapes(const Value& expected, const Value& actual);

OutputDifference difference_between(const Value& expected, const Value& actual);

}  // namespace modelwhy
