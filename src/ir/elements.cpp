#include "ir/elements.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace modelwhy {
namespace {

// Goes by rows along the last axis, of which the first and the last may be partial. Those of a
// transpose share the lines of the cache that they read, so it takes several at a time.
template <typename T, typename Read>
std::vector<T> gathered(const Ints& shape, const Ints& strides, int64_t start, int64_t first,
                        int64_t count, Read read) {
  const int64_t width = shape.empty() ? 1 : shape.back();
  const int64_t step = shape.empty() ? 0 : strides.back();
  std::vector<T> result(count);
  std::array<int64_t, 8> sources{};
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(count - done, width - (first + done) % width);
    const int64_t rows =
        length == width && step > 1 ? std::min<int64_t>((count - done) / width, sources.size()) : 1;
    for (int64_t row = 0; row < rows; ++row) {
      sources[row] = start;
      int64_t rest = first + done + row * width;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        sources[row] += rest % shape[axis] * strides[axis];
    }
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t row = 0; row < rows; ++row)
        result[done + row * width + i] = read(sources[row] + i * step);
    }
    done += rows * length;
  }
  return result;
}

template <typename T>
Bytes gather(const Bytes& data, const Ints& shape, const Ints& strides, int64_t start) {
  const auto make = [=](std::span<const Bytes> sources, int64_t first, int64_t count) {
    const Bytes& source = sources[0];
    return Bytes::of(gathered<T>(shape, strides, start, first, count, [&](int64_t at) {
      return source.read<T>(at * sizeof(T), "a tensor element");
    }));
  };
  return Bytes::lazy(element_count(shape) * sizeof(T),
                     {fmt::format("strided {} by {} from {}", fmt::join(shape, ","),
                                  fmt::join(strides, ","), start),
                      {data},
                      sizeof(T),
                      make});
}

}  // namespace

Value as_real(Value tensor) {
  if (!is_complex(tensor.dtype)) return tensor;
  tensor.dtype = part_type(tensor.dtype);
  if (!tensor.dim_order.empty()) tensor.dim_order.push_back(std::ssize(tensor.shape));
  tensor.shape.push_back(2);
  return tensor;
}

std::vector<double> elements_of(const Value& tensor) {
  return elements_of(tensor.dtype, tensor.data, 0, tensor.elements());
}

std::vector<double> elements_of(DType dtype, const Bytes& data, int64_t first, int64_t count) {
  const Bytes part =
      data.slice(byte_count(dtype, {first}), byte_count(dtype, {count}), "a tensor element");
  std::vector<double> elements(count);
  if (dtype == DType::F32) {  // most weights
    for (int64_t i = 0; i < count; ++i)
      elements[i] = part.read<float>(i * sizeof(float), "a tensor element");
    return elements;
  }
  for (int64_t i = 0; i < count; ++i) elements[i] = element_at(dtype, part, i);
  return elements;
}

Bytes lazy_elements(DType dtype, int64_t count, std::string steps, std::vector<Bytes> sources,
                    ElementRecipe compute) {
  const auto make = [dtype, compute = std::move(compute)](std::span<const Bytes> from,
                                                          int64_t first, int64_t wanted) {
    constexpr int64_t kAtATime = 1 << 14;  // so that the doubles stay in the cache
    std::vector<uint8_t> bytes;
    bytes.reserve(byte_count(dtype, {wanted}));
    for (int64_t done = 0; done < wanted; done += kAtATime) {
      const Bytes part =
          encode_elements(dtype, compute(from, first + done, std::min(kAtATime, wanted - done)));
      bytes.insert(bytes.end(), part.data(), part.data() + part.size());
    }
    return Bytes::of(std::move(bytes));
  };
  return Bytes::lazy(byte_count(dtype, {count}),
                     {fmt::format("{} {}", name_of(dtype), steps), std::move(sources),
                      static_cast<size_t>(byte_count(dtype, {1})), make});
}

std::optional<double> uniform_element(const Value& tensor) {
  if (!tensor.is_constant() || tensor.quantization || tensor.data.empty()) return {};
  if (tensor.dtype == DType::I4 || tensor.dtype > DType::F64) return {};
  const size_t size = bits_of(tensor.dtype) / 8;
  constexpr int64_t kFirstLook = 256;  // bytes, which settle it for a weight
  for (const int64_t extent : {std::min(kFirstLook, tensor.bytes()), tensor.bytes()}) {
    const Bytes part = tensor.data.slice(0, extent, "a constant");
    if (extent == 0 || part.text().substr(size) != part.text().substr(0, extent - size)) return {};
  }
  return element_at(tensor.dtype, tensor.data, 0);
}

Bytes gather_strided(const Bytes& data, DType dtype, const Ints& shape, const Ints& strides,
                     int64_t start) {
  switch (bits_of(dtype)) {
    case 8:
      return gather<uint8_t>(data, shape, strides, start);
    case 16:
      return gather<uint16_t>(data, shape, strides, start);
    case 32:
      return gather<uint32_t>(data, shape, strides, start);
    case 64:
      return gather<uint64_t>(data, shape, strides, start);
    case 128:
      return gather<std::array<uint64_t, 2>>(data, shape, strides, start);
    default:
      fail("cannot rearrange {} values", name_of(dtype));
  }
}

Ints strides_of(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints broadcast_strides(const Ints& shape, size_t rank) {
  Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return left_padded(std::move(strides), rank, 0);
}

Bytes transposed_data(const Value& tensor, const Ints& order) {
  return gather_strided(tensor.data, tensor.dtype, permuted(tensor.shape, order),
                        permuted(strides_of(tensor.shape), order));
}

}  // namespace modelwhy
