#pragma once

#include "ir/value.h"

// The one measure of how far a result is from the one expected.
namespace modelwhy {

// The largest finite magnitude, leaving out huge fillers such as a mask's -1e9. 0 if there is none.
double usual_size(const Value& tensor);

// Whether the elements are numbers that `element_at` reads. Give complex ones through `as_real`.
bool has_numbers(const Value& value);

// Whether two results can be compared element by element.
bool is_comparable(const Value& expected, const Value& actual);

struct Leeway {
  double least_size = 0;           // stands in for the usual size, if that is less
  bool bytes_round = false;        // 8-bit integers are rounded floats, which may move by a step
  bool only_where_finite = false;  // an infinity or NaN that is expected asks for nothing
};

// An element's error is its difference as a share of its own size or of the tensor's usual size,
// whichever is more. It is infinite where integers, infinities or NaNs differ.
class ErrorMeasure {
 public:
  explicit ErrorMeasure(Value expected, const Leeway& leeway = {});

  // For a tensor that has numbers.
  double at(int64_t index, double actual) const;
  // The same, with `expected` in place of that element.
  double between(double expected, double actual) const;
  // Infinite too if the two are not comparable.
  double largest(const Value& actual) const;

 private:
  Value expected_;
  double usual_;
  bool allows_step_;
  bool only_where_finite_;
};

// The largest error, with no leeway.
double error_between(const Value& expected, const Value& actual);

}  // namespace modelwhy
