#pragma once

#include <Eigen/Core>

#include "ir/value.h"

// Eigen is slow to compile, so nothing outside this folder includes this.
namespace modelwhy::quantize {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::Array<float, 1, Eigen::Dynamic>;

// Some of the rows that a float tensor has at this width.
Matrix rows_of(const Value& tensor, int64_t width, int64_t first, int64_t count);
inline Matrix rows_of(const Value& tensor, int64_t width) {
  return rows_of(tensor, width, 0, tensor.elements() / width);
}

// In fp32 or fp16.
Value constant_of(const Matrix& numbers, Ints shape, DType dtype = DType::F32);

}  // namespace modelwhy::quantize
