#include "base/error.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "ir/elements.h"

namespace modelwhy::coreml {
namespace {

template <size_t kWidth>
Bytes picked_items(const Bytes& data, const Offsets& offsets, int64_t count, const Bytes& outside) {
  std::vector<uint8_t> result(count * kWidth);
  uint8_t* next = result.data();
  const auto available = static_cast<int64_t>(data.size() / kWidth);
  walk(offsets, [&](int64_t offset) {
    if (offset >= available) fail("an index is out of range");
    std::memcpy(next, offset < 0 ? outside.data() : data.data() + offset * kWidth, kWidth);
    next += kWidth;
  });
  return Bytes::of(std::move(result));
}

}  // namespace

Offsets plain_offsets(const Ints& shape) { return stretched_offsets(shape, shape); }

Offsets stretched_offsets(const Ints& from, const Ints& to) {
  const Ints sizes = joined(Ints(std::max(to.size(), from.size()) - from.size(), 1), from);
  if (sizes.size() != to.size()) throw NotKnown();
  const Ints strides = strides_of(sizes);
  Offsets offsets(to.size());
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] > 0 && (sizes[axis] == 0 || to[axis] % sizes[axis] != 0)) throw NotKnown();
    for (int64_t i = 0; i < to[axis]; ++i)
      offsets[axis].push_back(i / (to[axis] / sizes[axis]) * strides[axis]);
  }
  return offsets;
}

Value picked(const Value& tensor, const Offsets& offsets, double outside) {
  Value result{.dtype = tensor.dtype};
  for (const Ints& axis : offsets) result.shape.push_back(std::ssize(axis));
  const Bytes filler = stored(tensor.dtype, std::vector{outside});
  const auto pick = filler.size() == 1   ? picked_items<1>
                    : filler.size() == 2 ? picked_items<2>
                                         : picked_items<4>;
  result.data = pick(tensor.data, offsets, result.elements(), filler);
  return result;
}

Value stretched(const Value& tensor, const Ints& shape) {
  return tensor.shape == shape ? tensor : picked(tensor, stretched_offsets(tensor.shape, shape));
}

Value transposed(const Value& tensor, const Ints& order) {
  if (order == identity_order(tensor.rank())) return tensor;
  const Offsets plain = plain_offsets(tensor.shape);
  Offsets offsets;
  for (const int64_t axis : order) offsets.push_back(plain[axis_in(tensor.rank(), axis)]);
  return picked(tensor, offsets);
}

Value reshaped(Value tensor, Ints shape) {
  if (element_count(shape) != tensor.elements()) throw NotKnown();
  tensor.shape = std::move(shape);
  return tensor;
}

Value along(const Value& vector, size_t rank, int64_t axis) {
  if (vector.rank() == 0) return vector;
  Ints shape(rank, 1);
  size_at(shape, axis) = vector.elements();
  return reshaped(vector, shape);
}

}  // namespace modelwhy::coreml
