#include "formats/coreml/evaluate/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/half.h"
#include "base/interrupt.h"

namespace modelwhy::coreml {
namespace {

const std::vector<float>& halves() {
  static const auto table = [] {
    std::vector<float> values(1U << 16U);
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = from_half(bits);
    return values;
  }();
  return table;
}

template <typename Action>
void with_type(DType dtype, Action&& action) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: case DType::U8: return action(uint8_t{});
    case DType::I8: return action(int8_t{});
    case DType::I16: return action(int16_t{});
    case DType::U16: case DType::F16: return action(uint16_t{});
    case DType::I32: return action(int32_t{});
    case DType::U32: return action(uint32_t{});
    case DType::F32: return action(float{});
    default: fail("{} values cannot be evaluated", name_of(dtype));
  }
  // clang-format on
}

template <typename Number>
void load_packed(const Value& tensor, int64_t first, std::span<Number> numbers) {
  const int bits = bits_of(tensor.dtype);
  const uint8_t* data = tensor.data.data();
  int64_t position = first * bits;
  for (Number& number : numbers) {
    int word = data[position / 8];
    if (position % 8 + bits > 8) word |= data[position / 8 + 1] << 8;
    const int code = word >> position % 8 & ((1 << bits) - 1);
    number = tensor.dtype == DType::I4 && code > 7 ? code - 16 : code;
    position += bits;
  }
}

// All runs but the last have a multiple of 8 numbers, so each begins a byte.
void pack(const std::vector<double>& numbers, int bits, std::vector<uint8_t>& bytes) {
  for (size_t position = 0; position < numbers.size() * bits; ++position) {
    if (position % 8 == 0) bytes.push_back(0);
    bytes.back() |= (static_cast<int>(numbers[position / bits]) >> position % bits & 1)
                    << position % 8;
  }
}

}  // namespace

template <typename Number>
void load(const Value& tensor, int64_t first, std::span<Number> numbers) {
  const int64_t end_bit = (first + std::ssize(numbers)) * bits_of(tensor.dtype);
  if (first < 0 || end_bit > 8 * static_cast<int64_t>(tensor.data.size()))
    fail("a tensor has too few elements");
  if (bits_of(tensor.dtype) < 8) return load_packed(tensor, first, numbers);
  const float* table = tensor.dtype == DType::F16 ? halves().data() : nullptr;
  with_type(tensor.dtype, [&](auto item) {
    const uint8_t* next = tensor.data.data() + first * sizeof(item);
    for (Number& number : numbers) {
      std::memcpy(&item, next, sizeof(item));
      next += sizeof(item);
      number = static_cast<Number>(item);
      if constexpr (std::is_same_v<decltype(item), uint16_t>) {
        if (table != nullptr) number = table[item];
      }
    }
  });
}

template void load(const Value&, int64_t, std::span<float>);
template void load(const Value&, int64_t, std::span<double>);

void Source::refill() {
  constexpr int64_t kBuffered = 4096;
  buffer_.resize(std::clamp<int64_t>(tensor_.elements() - position_, 1, kBuffered));
  load<double>(tensor_, position_, buffer_);
  position_ += std::ssize(buffer_);
  used_ = 0;
}

void Sink::flush() {
  if (bits_of(dtype_) < 8) return pack(std::exchange(buffer_, {}), bits_of(dtype_), data_);
  stop_if_interrupted();
  with_type(dtype_, [&]<typename Item>(Item item) {
    size_t end = data_.size();
    data_.resize(end + buffer_.size() * sizeof(item));
    for (const double number : buffer_) {
      if constexpr (std::is_floating_point_v<Item>) {
        item = static_cast<Item>(number);
      } else if (dtype_ == DType::F16) {
        item = to_half(static_cast<float>(number));
      } else if (dtype_ == DType::Bool) {
        item = number != 0;
      } else {
        using Range = std::numeric_limits<Item>;
        item = std::isnan(number) ? 0 : std::clamp<double>(number, Range::min(), Range::max());
      }
      std::memcpy(&data_[end], &item, sizeof(item));
      end += sizeof(item);
    }
  });
  buffer_.clear();
}

Bytes Sink::take() {
  flush();
  return Bytes::of(std::move(data_));
}

Bytes signed_nibbles(const Bytes& packed) {
  constexpr uint8_t kBothSignBits = 0x88;
  std::vector<uint8_t> bytes(packed.data(), packed.data() + packed.size());
  for (uint8_t& byte : bytes) byte ^= kBothSignBits;
  return Bytes::of(std::move(bytes));
}

}  // namespace modelwhy::coreml
