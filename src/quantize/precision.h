#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace modelwhy::quantize {

// What a layer computes with, from the coarsest to the finest.
enum class Precision : uint8_t {
  Int4,        // weights; the input is as for Int8
  StaticInt8,  // weights, input and result, whose ranges come from samples
  Int8,        // weights; the input gets its range on each call, and the result is a float
  Fp16,
  Fp16Weights,  // widened at load
  Float,        // as in the old file
};

constexpr std::array<std::string_view, 6> kPrecisionNames = {"int4", "static-int8",  "int8",
                                                             "fp16", "fp16-weights", "float"};

constexpr std::string_view name_of(Precision precision) {
  return kPrecisionNames[static_cast<size_t>(precision)];
}
constexpr bool is_integer(Precision precision) { return precision <= Precision::Int8; }

// The minor number of the first ExecuTorch whose fp16 convolutions take fp16 filters. Transposed
// ones take none yet.
constexpr int kFirstWithHalfFilters = 5;

struct Allowed {
  bool int8 = false;
  bool int4 = false;
  bool fp16 = false;
  bool fp16_weights = false;
  int64_t group_size = 32;  // of 4-bit weights with one scale; 0 for a whole row

  int runtime_minor = 0;  // as for the passes
  bool xnnpack = true;

  bool any() const { return int8 || int4 || fp16 || fp16_weights; }
};

}  // namespace modelwhy::quantize
