#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace modelwhy {

// clang-format off
enum class DType : uint8_t {
  Bool, I4, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64,
  // Stored and carried, but never computed with.
  QI8, QU8, QI32, QU4x2, QU2x4, Bits16, F8E5M2, F8E4M3FN, F8E5M2FNUZ, F8E4M3FNUZ,
  U1, U2, U3, U4, U6, C32, C64, C128,
};
// clang-format on

std::string_view name_of(DType dtype);
int bits_of(DType dtype);
bool is_float(DType dtype);  // F16 to F64
bool is_float8(DType dtype);
bool is_complex(DType dtype);
// The type of the two parts of a complex number. Any other type is itself.
DType part_type(DType dtype);

// Sizes, axes and the like. A file can give an op a tensor of any rank, so every access is checked.
struct Ints : std::vector<int64_t> {
  using vector::vector;
  Ints(std::vector<int64_t> items) : vector(std::move(items)) {}

  int64_t& operator[](size_t index) { return at(index); }
  const int64_t& operator[](size_t index) const { return at(index); }
  int64_t& front() { return at(0); }
  const int64_t& front() const { return at(0); }
  int64_t& back() { return at(size() - 1); }
  const int64_t& back() const { return at(size() - 1); }
};

// Fails on a negative size or a count that would overflow.
int64_t element_count(const Ints& shape);
int64_t byte_count(DType dtype, const Ints& shape);

// "f32[1,3,224,224]"
std::string describe(DType dtype, const Ints& shape);

// Element `index` of `data`; of a quantized or bits type, the stored integer. Fails for a type of
// under 8 bits, and for a complex one, which is read through as_real.
double element_at(DType dtype, const Bytes& data, int64_t index);
Bytes encode_elements(DType dtype, const std::vector<double>& elements);

// Item i of the result is items[order[i]]. An empty order changes nothing.
Ints permuted(const Ints& items, const Ints& order);
Ints inverse_of(const Ints& order);
Ints identity_order(size_t rank);
bool is_permutation(const Ints& order, size_t rank);

// `items` after as many of `filler` as make `rank` in all. Like a checked access, it throws if
// there are too many; a negative count would crash the `insert` of libc++.
Ints left_padded(Ints items, size_t rank, int64_t filler);

// Fails if the shapes do not broadcast.
Ints broadcast_shape(const Ints& a, const Ints& b);

}  // namespace modelwhy
