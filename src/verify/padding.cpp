#include "verify/padding.h"

#include <algorithm>
#include <map>
#include <optional>

#include "evaluate/error.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

constexpr int64_t kAnyLength = 0;

// Where all rows of a mask or of token ids end in one number, the position at which that begins.
std::optional<int64_t> start_of_tail(const std::vector<double>& elements, int64_t length) {
  int64_t start = 0;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i] != elements.back()) start = std::max(start, i % length + 1);
  }
  return start > 0 ? std::optional(start) : std::nullopt;
}

// By padded length, the real one. A short list of integers may be the real lengths themselves.
std::map<int64_t, int64_t> real_lengths(const Values& inputs) {
  std::map<int64_t, int64_t> lengths;
  const auto add = [&](int64_t padded, int64_t real) {
    int64_t& known = lengths.try_emplace(padded, real).first->second;
    known = std::min(known, real);
  };
  for (const Value& input : inputs) {
    if (!has_numbers(input) || input.elements() == 0) continue;
    const std::vector<double> elements = elements_of(input);
    if (input.rank() <= 1 && !is_float(input.dtype))
      add(kAnyLength,
          static_cast<int64_t>(std::clamp<double>(std::ranges::max(elements), 1, INT32_MAX)));
    if (const auto start =
            input.rank() > 0 ? start_of_tail(elements, input.shape.back()) : std::nullopt)
      add(input.shape.back(), *start);
  }
  return lengths;
}

}  // namespace

Values with_padding_restored(const Values& inputs, const Values& expected, Values actual) {
  const std::map<int64_t, int64_t> lengths = real_lengths(inputs);
  for (size_t output = 0; output < std::min(expected.size(), actual.size()); ++output) {
    Value& result = actual[output];
    if (!has_numbers(result) || !is_float(result.dtype) || !is_comparable(expected[output], result))
      continue;
    const Ints strides = strides_of(result.shape);
    std::vector<double> elements = elements_of(result);
    for (size_t axis = 0; axis < result.rank(); ++axis) {
      for (const auto& [padded, real] : lengths) {
        if (padded != kAnyLength && padded != result.shape[axis]) continue;
        for (int64_t i = 0; i < std::ssize(elements); ++i) {
          if (elements[i] == 0 && i / strides[axis] % result.shape[axis] >= real)
            elements[i] = element_at(result.dtype, expected[output].data, i);
        }
      }
    }
    result.data = encode_elements(result.dtype, elements);
  }
  return actual;
}

}  // namespace modelwhy
