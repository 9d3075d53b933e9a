#pragma once

#include <span>
#include <vector>

#include "ir/value.h"

// The elements of large tensors, in bulk. Types narrower than a byte are packed from the lowest
// bit.
namespace modelwhy::coreml {

constexpr double kLargestHalf = 65504;

// Reads elements from `first` on into floats or doubles. Fails if the tensor does not hold them.
template <typename Number>
void load(const Value& tensor, int64_t first, std::span<Number> numbers);

template <typename Number = double>
std::vector<Number> loaded(const Value& tensor) {
  std::vector<Number> numbers(tensor.elements());
  load<Number>(tensor, 0, numbers);
  return numbers;
}

// Gives the elements of a tensor in order.
class Source {
 public:
  explicit Source(Value tensor) : tensor_(std::move(tensor)) {}

  double next() {
    if (used_ == buffer_.size()) refill();
    return buffer_[used_++];
  }

 private:
  void refill();

  Value tensor_;
  std::vector<double> buffer_;
  size_t used_ = 0;
  int64_t position_ = 0;
};

// Takes the elements of a tensor in order. Floats are rounded, and integers truncated and clamped.
class Sink {
 public:
  explicit Sink(DType dtype) : dtype_(dtype) {}

  void push(double number) {
    buffer_.push_back(number);
    if (buffer_.size() == kBuffered) flush();
  }
  Bytes take();

 private:
  static constexpr size_t kBuffered = 4096;
  void flush();

  DType dtype_;
  std::vector<double> buffer_;
  std::vector<uint8_t> data_;
};

template <typename Numbers>
Bytes stored(DType dtype, const Numbers& numbers) {
  Sink sink(dtype);
  for (const auto number : numbers) sink.push(number);
  return sink.take();
}

// Packed 4-bit numbers, each less 8, in two's complement.
Bytes signed_nibbles(const Bytes& packed);

}  // namespace modelwhy::coreml
