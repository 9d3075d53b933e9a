#include "ir/ops/kernel_views.h"

#include <algorithm>
#include <cmath>

namespace modelwhy {
namespace {

Ints as_axes(Ints dims, size_t rank) {
  for (int64_t& dim : dims) dim = static_cast<int64_t>(axis_of(dim, rank));
  return dims;
}

}  // namespace

size_t axis_of(int64_t dim, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (dim < -count || dim >= count) fail("no axis {} in rank {}", dim, rank);
  return dim < 0 ? dim + count : dim;
}

std::optional<double> optional_number(const Op& kernel, std::string_view name) {
  const Attr* attr = kernel.find(name);
  if (attr == nullptr || attr->type == Attr::Type::None) return {};
  return attr->as_number();
}

std::optional<double> literal_in(const Op& op, std::string_view name) {
  const Attr* attr = op.find(name);
  return attr != nullptr && attr->is_number() ? std::optional(attr->as_number()) : std::nullopt;
}

int64_t slice_start(const Op& kernel, int64_t size) {
  const double start = optional_number(kernel, "start").value_or(0);
  const auto whole = static_cast<double>(size);
  return static_cast<int64_t>(std::clamp(start < 0 ? start + whole : start, 0.0, whole));
}

bool QuantizeKernel::has_parameters_of(const QuantizeKernel& other) const {
  return std::ranges::all_of(std::array{"scale", "zero_point", "low", "high"}, [&](auto name) {
    return literal_in(op, name) && literal_in(op, name) == literal_in(other.op, name);
  });
}

std::optional<Quantization> QuantizeKernel::steps() const {
  const std::optional<double> scale = literal_in(op, "scale");
  const std::optional<double> zero = literal_in(op, "zero_point");
  if (!scale || !zero || *scale <= 0 || !std::isnormal(static_cast<float>(*scale)) ||
      *zero < INT8_MIN || *zero > INT8_MAX)
    return {};
  return Quantization{.scale = static_cast<float>(*scale),
                      .zero_point = static_cast<int32_t>(*zero)};
}

Bounds QuantizeKernel::range() const { return {op.number("low"), op.number("high")}; }

std::vector<double> ResizeKernel::factors() const {
  std::vector<double> numbers;
  for (const Attr& item : op.attr("scale_factors").items) numbers.push_back(item.as_number());
  return numbers;
}

Ints ReduceKernel::axes(size_t rank) const {
  if (rank == 0) return {};  // whatever axis is named
  const Attr& dim = op.attr("dim");
  const bool is_one = dim.is_number() || dim.type == Attr::Type::Input;
  Ints listed = as_axes(is_one ? Ints{dim.as_int()} : dim.as_ints(), rank);
  std::ranges::sort(listed);
  return listed.empty() ? identity_order(rank) : listed;
}

Op ReduceKernel::over_last_axis() const {
  Op copy = op;
  Attr& dim = *std::ranges::find(copy.attrs, "dim", &Attr::name);
  (dim.items.empty() ? dim : dim.items[0]).integer = -1;
  return copy;
}

Ints PermuteKernel::order(size_t rank) const {
  if (op.is(Aten::PermuteCopy)) return as_axes(op.ints("dims"), rank);
  Ints axes = identity_order(rank);
  if (rank < 2) return axes;
  const Ints swapped =
      op.is(Aten::TCopy) ? Ints{0, 1} : as_axes({op.integer("dim0"), op.integer("dim1")}, rank);
  std::swap(axes[swapped[0]], axes[swapped[1]]);
  return axes;
}

Ints FlipKernel::axes(size_t rank) const { return as_axes(op.ints("dims"), rank); }

size_t IndexKernel::axis(size_t rank) const {
  if (op.is(Aten::IndexSelect)) return axis_of(op.integer("dim"), rank);
  const std::vector<Attr>& lists = op.attr("indices").items;
  return std::ranges::find(lists, Attr::Type::Input, &Attr::type) - lists.begin();
}

std::optional<double> FillKernel::number() const {
  if (op.is(Aten::Zeros, Aten::Ones)) return op.is(Aten::Ones) ? 1 : 0;
  return literal_in(op, "value");
}

bool FillKernel::counts_from_zero() const {
  return op.is(Aten::Arange) ||
         (op.is(Aten::ArangeFrom) && literal_in(op, "start") == 0 && literal_in(op, "step") == 1);
}

}  // namespace modelwhy
