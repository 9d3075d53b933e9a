#pragma once

#include <span>
#include <vector>

#include "ir/value.h"

namespace modelwhy::coreml {

// Rows of floats, padded with zeros to suit multiply().
class Matrix {
 public:
  Matrix(int64_t rows, int64_t length);
  // Rows `first` and on of a tensor, whose last axis they run along.
  Matrix(const Value& tensor, int64_t first, int64_t rows);

  std::span<float> row(int64_t i) { return {&numbers_[i * stride_], static_cast<size_t>(length_)}; }

  // Sets result[i * stride + j] to row i of this times row j of `other`. The order of each sum does
  // not depend on i or j, so a product that is cut into parts gives the same bits.
  void multiply(const Matrix& other, float* result, int64_t stride) const;

 private:
  int64_t rows_;
  int64_t length_;
  int64_t stride_;
  std::vector<float> numbers_;
};

// Fails if so many multiply-adds in one op would take minutes.
void require_time_for(double products);

}  // namespace modelwhy::coreml
