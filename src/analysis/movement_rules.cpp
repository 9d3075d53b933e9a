// The kernels that move, pick or make elements.

#include <algorithm>
#include <cmath>

#include "analysis/op_rules.h"
#include "base/divide.h"
#include "base/error.h"

namespace modelwhy::analysis {
namespace {

Shapes viewed(Operands& in) {
  // Without arguments, it is the reader's own note that two values share an address.
  if (in.op().attrs.empty()) {
    const bool is_alike = in.bound_of(in.op().inputs.at(0)) == in.result_bound();
    return is_alike ? like_first(in) : Shapes();
  }
  Ints shape = in.sizes(1);
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred == shape.end() && in.graph()[in.tensor(0)].dynamic) return {shape};
  const int64_t elements = element_count(in.shape(0));
  if (inferred != shape.end()) {
    *inferred = 1;
    *inferred = elements / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != elements) fail("views {} elements", element_count(shape));
  return {shape};
}

// The rank is fixed at export, so an axis goes only if it is always 1.
Shapes squeezed(Operands& in) {
  const Ints bound = in.bound_of(in.tensor(0));
  Ints shape = in.shape(0);
  for (const int64_t dim : in.has(1) ? in.integers(1) : identity_order(shape.size())) {
    if (const size_t axis = axis_of(shape, dim); bound[axis] == 1) shape[axis] = -1;
  }
  std::erase(shape, -1);
  return {shape};
}

Ints with_axis(Ints shape, int64_t dim, int64_t size) {
  const size_t axis = axis_of(Ints(shape.size() + 1), dim);
  shape.insert(shape.begin() + static_cast<int64_t>(axis), size);
  return shape;
}

Ints without_axis(Ints shape, int64_t dim) {
  shape.erase(shape.begin() + static_cast<int64_t>(axis_of(shape, dim)));
  return shape;
}

Ints with_size(Ints shape, int64_t dim, int64_t size) {
  shape[axis_of(shape, dim)] = size;
  return shape;
}

Shapes unsqueezed(Operands& in) { return {with_axis(in.shape(0), in.integer(1), 1)}; }

Shapes permuted_axes(Operands& in) {
  const Ints shape = in.shape(0);
  Ints result;
  for (const int64_t dim : in.integers(1)) result.push_back(shape[axis_of(shape, dim)]);
  return {result};
}

Shapes swapped_axes(Operands& in) {
  Ints shape = in.shape(0);
  const bool is_matrix = in.op().type == "t_copy";
  std::swap(shape[axis_of(shape, is_matrix ? 0 : in.integer(1))],
            shape[axis_of(shape, is_matrix ? -1 : in.integer(2))]);
  return {shape};
}

Shapes selected(Operands& in) {
  return {in.op().outputs.size(), without_axis(in.shape(0), in.integer(1))};
}

// Ends behave as in Python. A start that comes with the data is taken to leave room for the slice.
Shapes sliced(Operands& in) {
  Ints shape = in.shape(0);
  const size_t axis = axis_of(shape, in.integer(1));
  const Number start = in.has(2) ? in.number(2) : Number();
  const Number end = in.has(3) ? in.number(3) : Number{INT32_MAX};
  const auto place = [size = shape[axis]](const Number& index) {
    return std::clamp<int64_t>(as_size(index.known) + (index.known < 0 ? size : 0), 0, size);
  };
  if (start.unknown != end.unknown) {
    in.give_bound();
    shape[axis] = std::min(shape[axis], in.result_bound()[axis]);
    return {shape};
  }
  const int64_t span =
      start.is_known() ? place(end) - place(start) : as_size(end.known - start.known);
  shape[axis] = divide_up(std::max<int64_t>(span, 0), in.has(4) ? in.integer(4) : 1);
  return {shape};
}

Shapes narrowed(Operands& in) { return {with_size(in.shape(0), in.integer(1), in.integer(3))}; }

Shapes split_up(Operands& in) {
  const Ints shape = in.shape(0);
  const Ints sizes = in.integers(1, in.op().outputs.size());
  const int64_t dim = in.integer(2);
  int64_t left = shape[axis_of(shape, dim)];
  Shapes parts;
  for (const int64_t size : sizes) {
    const int64_t part = in.op().type == "split_copy" ? std::min(size, left) : size;
    parts.push_back(with_size(shape, dim, part));
    left -= part;
  }
  require_equal(shape[axis_of(shape, dim)], shape[axis_of(shape, dim)] - left);
  return parts;
}

Shapes concatenated(Operands& in) {
  const bool stacks = in.op().type == "stack";
  const int64_t dim = in.integer(1);
  std::optional<Ints> whole;
  for (const Attr& item : in.op().attrs.at(0).items) {
    Ints part = in.shape_of(in.value_of(item));
    if (stacks) part = with_axis(part, dim, 1);
    if (part == Ints{0}) continue;  // PyTorch joins an empty vector to anything
    if (!whole) whole = with_size(part, dim, 0);
    const size_t joined = axis_of(part, dim);
    for (size_t axis = 0; axis < part.size(); ++axis) {
      if (axis != joined) require_equal(part[axis], (*whole)[axis]);
    }
    (*whole)[joined] += part[joined];
  }
  return {whole.value_or(Ints{0})};
}

// The pairs begin with the last axis.
Shapes padded(Operands& in) {
  Ints shape = in.shape(0);
  const Ints pads = in.integers(1);
  for (size_t i = 0; i < pads.size(); ++i) shape[shape.size() - 1 - i / 2] += pads[i];
  return {shape};
}

Shapes expanded(Operands& in) {
  Ints shape = in.sizes(1);
  if (in.graph()[in.tensor(0)].dynamic && std::ranges::count(shape, -1) == 0) return {shape};
  const Ints source = left_padded(in.shape(0), shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0) shape[axis] = source[axis];
    if (source[axis] != 1) require_equal(source[axis], shape[axis]);
  }
  return {shape};
}

Shapes repeated(Operands& in) {
  const Ints repeats = in.integers(1);
  Ints shape = left_padded(in.shape(0), repeats.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = element_count({shape[axis], repeats[axis]});
  return {shape};
}

// A quantized table may be packed, so the width is the result's.
Shapes looked_up(Operands& in) {
  Ints shape = in.shape_of(in.op().inputs.at(in.op().inputs.size() - 1));
  shape.push_back(in.result_bound().back());
  return {shape};
}

Shapes gathered(Operands& in) { return {in.shape(2)}; }

Shapes index_selected(Operands& in) {
  return {with_size(in.shape(0), in.integer(1), element_count(in.shape(2)))};
}

// As in NumPy, the indices' shape stands in their place if they are adjacent, and else first.
Shapes indexed(Operands& in) {
  const Ints table = in.shape(0);
  const std::vector<Attr>& indices = in.op().attrs.at(1).items;
  Ints picked;
  Ints kept;
  std::optional<size_t> place;
  for (size_t axis = 0; axis < table.size(); ++axis) {
    if (axis >= indices.size() || indices[axis].type == Attr::Type::None) {
      kept.push_back(table[axis]);
      continue;
    }
    const ValueId index = in.value_of(indices[axis]);
    if (bits_of(in.graph()[index].dtype) == 8) return bounds_only(in);  // a mask
    picked = broadcast_shape(picked, in.shape_of(index));
    place = place.value_or(kept.size()) == kept.size() ? kept.size() : 0;
  }
  kept.insert(kept.begin() + static_cast<int64_t>(place.value_or(0)), picked.begin(), picked.end());
  return {kept};
}

Shapes interleaved(Operands& in) { return in.has(1) ? Shapes{{in.integer(1)}} : bounds_only(in); }

Shapes counted(Operands& in) {
  const bool has_start = in.has(1);
  const Number start = has_start ? in.number(0) : Number();
  const Number end = in.number(has_start ? 1 : 0);
  const Number step = in.has(2) ? in.number(2) : Number{1};
  if (start.unknown != end.unknown || !step.is_known()) return bounds_only(in);
  return {{as_size(std::max(std::ceil((end.known - start.known) / step.known), 0.0))}};
}

template <size_t kPosition>
Shapes as_stated(Operands& in) {
  return {in.sizes(kPosition)};
}

Shapes shuffled(Operands& in) {
  Ints shape = in.shape(0);
  const int64_t factor = in.integer(1);
  const bool spreads = in.op().type == "pixel_shuffle";
  for (const int64_t dim : {-3, -2, -1}) {
    int64_t& size = shape[axis_of(shape, dim)];
    const int64_t by = dim == -3 ? factor * factor : factor;
    size = (dim == -3) == spreads ? divide_down(size, by) : element_count({size, by});
  }
  return {shape};
}

Shapes unfolded(Operands& in) {
  Ints shape = in.shape(0);
  int64_t& size = shape[axis_of(shape, in.integer(1))];
  size = divide_down(size - in.integer(2), in.integer(3)) + 1;
  shape.push_back(in.integer(2));
  return {shape};
}

Shapes diagonal_of(Operands& in) {
  Ints shape = in.shape(0);
  const int64_t offset = in.integer(1);
  const int64_t rows = std::exchange(shape[axis_of(shape, in.integer(2))], -1);
  const int64_t columns = std::exchange(shape[axis_of(shape, in.integer(3))], -1);
  std::erase(shape, -1);
  shape.push_back(std::max<int64_t>(
      offset < 0 ? std::min(rows + offset, columns) : std::min(rows, columns - offset), 0));
  return {shape};
}

Shapes as_pairs(Operands& in) { return {with_axis(in.shape(0), -1, 2)}; }

constexpr OpRule kMovementRules[] = {
    {"et_view view view_copy", viewed},
    {"squeeze_copy", squeezed},
    {"unsqueeze_copy", unsqueezed},
    {"permute_copy", permuted_axes},
    {"t_copy transpose_copy", swapped_axes},
    {"select_copy unbind_copy", selected},
    {"slice_copy", sliced},
    {"narrow_copy", narrowed},
    {"split_copy split_with_sizes_copy", split_up},
    {"cat stack", concatenated},
    {"constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
     "replication_pad2d replication_pad3d",
     padded},
    {"expand_copy", expanded},
    {"repeat", repeated},
    {"embedding embedding_byte embedding_2bit embedding_4bit", looked_up},
    {"gather", gathered},
    {"index_select", index_selected},
    {"index", indexed},
    {"repeat_interleave", interleaved},
    {"arange", counted},
    {"_empty_dim_order empty full ones rand randn zeros", as_stated<0>},
    {"as_strided_copy", as_stated<1>},
    {"pixel_shuffle pixel_unshuffle", shuffled},
    {"unfold_copy", unfolded},
    {"diagonal_copy", diagonal_of},
    {"view_as_real_copy", as_pairs},
    {"_d2h_copy _h2d_copy fill flip full_like index_put masked_scatter roll scatter scatter_add "
     "select_scatter slice_scatter tril triu",
     like_first},
    {"masked_select nonzero", bounds_only},
};

}  // namespace

std::span<const OpRule> movement_rules() { return kMovementRules; }

}  // namespace modelwhy::analysis
