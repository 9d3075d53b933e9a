#include "ir/elements.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace modelwhy {
namespace {

template <typename T>
Bytes gather(const Bytes& data, const Ints& shape, const Ints& strides, int64_t start) {
  std::vector<T> result(element_count(shape));
  Ints index(shape.size());
  int64_t source = start;
  for (T& element : result) {
    element = data.read<T>(source * sizeof(T), "a tensor element");
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return Bytes::of(std::move(result));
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
  std::vector<double> elements(tensor.elements());
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = element_at(tensor.dtype, tensor.data, i);
  return elements;
}

std::optional<double> uniform_element(const Value& tensor) {
  if (!tensor.is_constant() || tensor.quantization || tensor.data.empty()) return {};
  if (tensor.dtype == DType::I4 || tensor.dtype > DType::F64) return {};
  const std::string_view bytes = tensor.data.slice(0, tensor.bytes(), "a constant").text();
  const size_t size = bits_of(tensor.dtype) / 8;
  if (bytes.empty() || bytes.substr(size) != bytes.substr(0, bytes.size() - size)) return {};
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
