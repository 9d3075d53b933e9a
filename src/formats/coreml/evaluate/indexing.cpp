// Where the `indices` of a gather or a scatter point.

#include <cmath>

#include "base/error.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "ir/elements.h"

namespace modelwhy::coreml {
namespace {

int64_t wrapped(double index, int64_t size) {
  if (!(index >= -size && index < size)) fail("an index is out of range");
  return std::llround(index < 0 ? index + size : index);
}

}  // namespace

Offsets offsets_of_rows(const Node& node, const Ints& sizes) {
  if (node.flag("batch_dims")) throw NotKnown();
  Offsets offsets = plain_offsets(sizes);
  Ints& axis = offsets[axis_in(sizes.size(), node.integer("axis", 0))];
  Ints taken;
  for (const double index : loaded(node.tensor("indices")))
    taken.push_back(axis[wrapped(index, std::ssize(axis))]);
  axis = taken;
  return offsets;
}

Offsets offsets_along_axis(const Node& node, const Ints& sizes) {
  const Ints& shape = node.shape("indices");
  const int64_t axis = axis_in(sizes.size(), node.integer("axis", 0));
  Offsets starts = plain_offsets(sizes);
  for (int64_t i = 0; i < std::ssize(starts); ++i)
    starts[i] = i == axis ? Ints(shape.at(i)) : part_of(starts[i], 0, shape.at(i));
  const int64_t stride = strides_of(sizes)[axis];
  Source indices(node.tensor("indices"));
  Ints taken;
  walk(starts, [&](int64_t start) {
    taken.push_back(start + wrapped(indices.next(), sizes[axis]) * stride);
  });
  return {taken};
}

Offsets offsets_of_blocks(const Node& node, const Ints& sizes) {
  const Ints& shape = node.shape("indices");
  const int64_t batch_axes = node.integer("batch_dims", 0);
  const int64_t end = batch_axes + shape.back();
  const Ints strides = strides_of(sizes);
  const int64_t per_batch = element_count(part_of(shape, batch_axes, std::ssize(shape) - 1));
  Source indices(node.tensor("indices"));
  Offsets offsets = {Ints(element_count(part_of(shape, 0, std::ssize(shape) - 1))),
                     identity_order(element_count(part_of(sizes, end, std::ssize(sizes))))};
  for (int64_t i = 0; i < std::ssize(offsets[0]); ++i) {
    if (batch_axes > 0) offsets[0][i] = i / per_batch * strides.at(batch_axes - 1);
    for (int64_t axis = batch_axes; axis < end; ++axis)
      offsets[0][i] += wrapped(indices.next(), sizes[axis]) * strides[axis];
  }
  return offsets;
}

}  // namespace modelwhy::coreml
