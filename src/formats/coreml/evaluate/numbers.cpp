#include "formats/coreml/evaluate/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/interrupt.h"

namespace modelwhy::coreml {
namespace {

const std::vector<float>& halves() {
  static const auto table = [] {
    std::vector<uint16_t> patterns(1U << 16U);
    std::iota(patterns.begin(), patterns.end(), 0);
    const Bytes data = Bytes::of(patterns);
    std::vector<float> values;
    for (const uint16_t pattern : patterns)
      values.push_back(static_cast<float>(element_at(DType::F16, data, pattern)));
    return values;
  }();
  return table;
}

// To the nearest, and ties to even.
uint16_t half_of(double number) {
  const uint32_t sign = std::signbit(number) ? 0x8000 : 0;
  const double size = std::abs(number);
  if (std::isnan(size)) return 0x7E00;
  if (size >= 65520) return sign | 0x7C00U;
  if (size < 0x1p-14) return sign | std::lrint(size * 0x1p24);
  constexpr uint64_t kDropped = 42;  // bits of the fraction
  const uint64_t bits = std::bit_cast<uint64_t>(size) - (uint64_t{1023 - 15} << 52U);
  return sign | (bits + (uint64_t{1} << (kDropped - 1)) - 1 + (bits >> kDropped & 1U)) >> kDropped;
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
  stop_if_interrupted();
  with_type(dtype_, [&]<typename Item>(Item item) {
    size_t end = data_.size();
    data_.resize(end + buffer_.size() * sizeof(item));
    for (const double number : buffer_) {
      if constexpr (std::is_floating_point_v<Item>) {
        item = static_cast<Item>(number);
      } else if (dtype_ == DType::F16) {
        item = half_of(number);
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

}  // namespace modelwhy::coreml
