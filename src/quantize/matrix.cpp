#include "quantize/matrix.h"

namespace modelwhy::quantize {

using Halves = Eigen::Matrix<Eigen::half, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The bytes of a file need not be aligned, so they are copied.
Matrix rows_of(const Value& tensor, int64_t width, int64_t first, int64_t count) {
  const int64_t row = byte_count(tensor.dtype, {width});
  const Bytes part = tensor.data.slice(first * row, count * row, "a tensor");
  const auto copied = [&](auto rows) {
    if (!part.empty()) std::memcpy(static_cast<void*>(rows.data()), part.data(), part.size());
    return rows;
  };
  if (tensor.dtype == DType::F16) return copied(Halves(count, width)).cast<float>();
  return copied(Matrix(count, width));
}

Value constant_of(const Matrix& numbers, Ints shape, DType dtype) {
  Value constant{.dtype = dtype, .shape = std::move(shape), .storage = Storage::Constant};
  constant.data = dtype == DType::F16
                      ? Bytes::copy(Halves(numbers.cast<Eigen::half>()).data(), constant.bytes())
                      : Bytes::copy(numbers.data(), constant.bytes());
  return constant;
}

}  // namespace modelwhy::quantize
