#include "ir/tensor_type.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/half.h"

namespace modelwhy {
namespace {

struct Traits {
  std::string_view name;
  int bits;
};

// In the order of DType.
constexpr std::array<Traits, 32> kTraits = {{
    {"bool", 8},   {"i4", 4},       {"i8", 8},         {"i16", 16},       {"i32", 32},
    {"i64", 64},   {"u8", 8},       {"u16", 16},       {"u32", 32},       {"u64", 64},
    {"f16", 16},   {"bf16", 16},    {"f32", 32},       {"f64", 64},       {"qi8", 8},
    {"qu8", 8},    {"qi32", 32},    {"qu4x2", 8},      {"qu2x4", 8},      {"bits16", 16},
    {"f8e5m2", 8}, {"f8e4m3fn", 8}, {"f8e5m2fnuz", 8}, {"f8e4m3fnuz", 8}, {"u1", 1},
    {"u2", 2},     {"u3", 3},       {"u4", 4},         {"u6", 6},         {"c32", 32},
    {"c64", 64},   {"c128", 128},
}};

// Far above any real tensor, and low enough that its count of bits fits 63 bits.
constexpr int64_t kMaxElements = int64_t{1} << 48;

// "fn" has no infinity, and "uz" has its one NaN in the place of -0 and a bias greater by one.
double from_float8(DType dtype, uint8_t bits) {
  if (dtype == DType::F8E5M2) return from_half(bits << 8);
  const bool is_uz = dtype != DType::F8E4M3FN;
  if (is_uz ? bits == 0x80 : (bits & 0x7F) == 0x7F) return NAN;
  const int digits = dtype == DType::F8E5M2FNUZ ? 2 : 3;
  const int bias = (1 << (6 - digits)) - (is_uz ? 0 : 1);
  const int exponent = (bits & 0x7F) >> digits;
  const int fraction = (bits & ((1 << digits) - 1)) + (exponent > 0 ? 1 << digits : 0);
  return std::ldexp(bits < 0x80 ? fraction : -fraction, std::max(exponent, 1) - bias - digits);
}

// The nearest number that the type has.
uint8_t to_float8(DType dtype, double value) {
  value = std::clamp(value, -65536.0, 65536.0);
  uint8_t nearest = 0;
  double least = INFINITY;
  for (int bits = 0; bits < 256; ++bits) {
    const double number = from_float8(dtype, bits);
    if (std::isnan(number) && std::isnan(value)) return bits;
    if (std::abs(number - value) < least) {
      least = std::abs(number - value);
      nearest = bits;
    }
  }
  return nearest;
}

// Calls `action` with a zero of the C++ type that holds `dtype`.
template <typename Action>
auto with_native_type(DType dtype, Action&& action) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: case DType::U8: case DType::QU8: case DType::QU4x2: case DType::QU2x4:
    case DType::F8E5M2: case DType::F8E4M3FN: case DType::F8E5M2FNUZ: case DType::F8E4M3FNUZ:
      return action(uint8_t{});
    case DType::I8: case DType::QI8: return action(int8_t{});
    case DType::I16: return action(int16_t{});
    case DType::I32: case DType::QI32: return action(int32_t{});
    case DType::I64: return action(int64_t{});
    case DType::U16: case DType::F16: case DType::BF16: case DType::Bits16:
      return action(uint16_t{});
    case DType::U32: return action(uint32_t{});
    case DType::U64: return action(uint64_t{});
    case DType::F32: return action(float{});
    case DType::F64: return action(double{});
    default: fail("cannot compute with {} values", name_of(dtype));
  }
  // clang-format on
}

}  // namespace

std::string_view name_of(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).name; }

int bits_of(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).bits; }

bool is_float(DType dtype) { return dtype >= DType::F16 && dtype <= DType::F64; }

bool is_float8(DType dtype) { return dtype >= DType::F8E5M2 && dtype <= DType::F8E4M3FNUZ; }

bool is_complex(DType dtype) { return dtype >= DType::C32; }

DType part_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::C32 ? DType::F16 : dtype == DType::C64 ? DType::F32 : DType::F64;
}

int64_t element_count(const Ints& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      fail("impossible shape [{}]", fmt::join(shape, ","));
    }
  }
  return count;
}

int64_t byte_count(DType dtype, const Ints& shape) {
  return (element_count(shape) * bits_of(dtype) + 7) / 8;
}

std::string describe(DType dtype, const Ints& shape) {
  std::string text(name_of(dtype));  // without fmt::format, as each operand of each op comes here
  text += '[';
  for (const int64_t size : shape) text.append(fmt::format_int(size).c_str()) += ',';
  if (!shape.empty()) text.pop_back();
  return text += ']';
}

double element_at(DType dtype, const Bytes& data, int64_t index) {
  const double raw = with_native_type(dtype, [&](auto zero) {
    return static_cast<double>(data.read<decltype(zero)>(index * sizeof(zero), "a tensor element"));
  });
  if (dtype == DType::F16) return from_half(static_cast<uint16_t>(raw));
  if (dtype == DType::BF16) return std::bit_cast<float>(static_cast<uint32_t>(raw) << 16);
  if (is_float8(dtype)) return from_float8(dtype, static_cast<uint8_t>(raw));
  return raw;
}

Bytes encode_elements(DType dtype, const std::vector<double>& elements) {
  if (dtype == DType::F32) return Bytes::of(std::vector<float>(elements.begin(), elements.end()));
  return with_native_type(dtype, [&](auto zero) {
    std::vector<decltype(zero)> items;
    items.reserve(elements.size());
    for (double element : elements) {
      if (dtype == DType::F16) element = to_half(static_cast<float>(element));
      if (is_float8(dtype)) element = to_float8(dtype, element);
      if (dtype == DType::BF16)
        element = std::bit_cast<uint32_t>(static_cast<float>(element)) >> 16;
      items.push_back(static_cast<decltype(zero)>(element));
    }
    return Bytes::of(std::move(items));
  });
}

Ints permuted(const Ints& items, const Ints& order) {
  if (order.empty()) return items;
  Ints result;
  for (const int64_t axis : order) result.push_back(items.at(axis));
  return result;
}

Ints inverse_of(const Ints& order) {
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse.at(order[i]) = static_cast<int64_t>(i);
  return inverse;
}

Ints identity_order(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

bool is_permutation(const Ints& order, size_t rank) {
  return std::ranges::is_permutation(order, identity_order(rank));
}

Ints left_padded(Ints items, size_t rank, int64_t filler) {
  if (items.size() > rank) throw std::length_error("more axes than the rank");
  items.insert(items.begin(), rank - items.size(), filler);
  return items;
}

Ints broadcast_shape(const Ints& a, const Ints& b) {
  Ints result = a.size() >= b.size() ? a : b;
  const Ints& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      fail("shapes [{}] and [{}] do not broadcast", fmt::join(a, ","), fmt::join(b, ","));
    }
  }
  return result;
}

}  // namespace modelwhy
