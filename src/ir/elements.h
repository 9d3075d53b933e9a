#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/value.h"

// Reading and rearranging the data of tensors, in memory order. New data is lazy: see Bytes.
namespace modelwhy {

// A complex tensor as floats over the same bytes, with a last axis for the real and the imaginary
// part. Any other value is itself.
Value as_real(Value tensor);

std::vector<double> elements_of(const Value& tensor);
std::vector<double> elements_of(DType dtype, const Bytes& data, int64_t first, int64_t count);

// Gives `count` elements from the `first` on.
using ElementRecipe = std::function<std::vector<double>(std::span<const Bytes> sources,
                                                        int64_t first, int64_t count)>;
// `steps` tells this computation from any other, as in Bytes::Recipe.
Bytes lazy_elements(DType dtype, int64_t count, std::string steps, std::vector<Bytes> sources,
                    ElementRecipe compute);

// The number that every element of a constant equals, if there is one.
std::optional<double> uniform_element(const Value& tensor);

// The elements that `strides` and `start` pick from `data`, laid out as `shape`.
Bytes gather_strided(const Bytes& data, DType dtype, const Ints& shape, const Ints& strides,
                     int64_t start = 0);

Ints strides_of(const Ints& shape);
// The strides that read a tensor of `shape` as if it were broadcast to `rank` axes.
Ints broadcast_strides(const Ints& shape, size_t rank);

Bytes transposed_data(const Value& tensor, const Ints& order);

}  // namespace modelwhy
