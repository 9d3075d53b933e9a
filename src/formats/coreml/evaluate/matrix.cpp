#include "formats/coreml/evaluate/matrix.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/node.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kLanes = 4;
constexpr int64_t kTileRows = 4;
constexpr int64_t kTileColumns = 2;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

Lanes lanes_at(const float* numbers) {
  Lanes lanes;
  std::memcpy(&lanes, numbers, sizeof(lanes));
  return lanes;
}

}  // namespace

Matrix::Matrix(int64_t rows, int64_t length)
    : rows_(rows),
      length_(length),
      stride_(align_up(length, kLanes)),
      numbers_(align_up(rows, kTileRows) * stride_) {
  if (numbers_.empty()) throw NotKnown();
}

Matrix::Matrix(const Value& tensor, int64_t first, int64_t rows)
    : Matrix(rows, static_cast<int64_t>(size_of(tensor, -1))) {
  for (int64_t i = 0; i < rows; ++i) load(tensor, (first + i) * length_, row(i));
}

void Matrix::multiply(const Matrix& other, float* result, int64_t stride) const {
  if (length_ != other.length_) throw NotKnown();
  stop_if_interrupted();
  for (int64_t i = 0; i < rows_; i += kTileRows) {
    for (int64_t j = 0; j < other.rows_; j += kTileColumns) {
      const float* a = &numbers_[i * stride_];
      const float* b = &other.numbers_[j * stride_];
      Lanes sums[kTileRows * kTileColumns] = {};
      for (int64_t k = 0; k < stride_; k += kLanes) {
#pragma GCC unroll 8
        for (int64_t cell = 0; cell < kTileRows * kTileColumns; ++cell) {
          sums[cell] += lanes_at(a + cell / kTileColumns * stride_ + k) *
                        lanes_at(b + cell % kTileColumns * stride_ + k);
        }
      }
#pragma GCC unroll 8
      for (int64_t cell = 0; cell < kTileRows * kTileColumns; ++cell) {
        const int64_t row = i + cell / kTileColumns;
        const int64_t column = j + cell % kTileColumns;
        const Lanes sum = sums[cell];
        if (row < rows_ && column < other.rows_)
          result[row * stride + column] = sum[0] + sum[1] + sum[2] + sum[3];
      }
    }
  }
}

void require_time_for(double products) {
  constexpr double kMostProducts = 5e11;
  if (products > kMostProducts) fail("an op is too much work to evaluate");
}

}  // namespace modelwhy::coreml
