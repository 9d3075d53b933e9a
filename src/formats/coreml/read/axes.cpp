#include "formats/coreml/read/axes.h"

#include <algorithm>

#include "base/divide.h"
#include "base/error.h"

namespace modelwhy::coreml {
namespace {

std::vector<Span> spans_by_size(const Node& node) {
  const Ints& shape = node.shape();
  const Ints sizes = node.ints("size", shape.size(), -1);
  // A start that is computed from data leaves the size known.
  const bool needs_start = std::ranges::count(sizes, -1) > 0;
  const auto read_starts = [&] { return node.ints("begin", shape.size(), 0); };
  const Ints starts =
      needs_start ? read_starts() : if_known(read_starts).value_or(Ints(shape.size(), 0));
  std::vector<Span> spans;
  for (size_t i = 0; i < shape.size(); ++i) {
    const int64_t first = starts[i] < 0 ? starts[i] + shape[i] : starts[i];
    spans.push_back({.first = first, .count = sizes[i] < 0 ? shape[i] - first : sizes[i]});
  }
  return spans;
}

}  // namespace

int64_t axis_in(size_t rank, int64_t axis) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + count : axis;
}

int64_t& size_at(Ints& shape, int64_t axis) { return shape[axis_in(shape.size(), axis)]; }

Ints part_of(const Ints& items, int64_t first, int64_t end) {
  if (first < 0 || first > end || end > std::ssize(items)) fail("a tensor has too few axes");
  return {items.begin() + first, items.begin() + end};
}

Ints joined(Ints front, const Ints& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// Bounds behave as in Python.
std::vector<Span> spans_of(const Node& node) {
  if (node.type() == "slice_by_size") return spans_by_size(node);
  const Ints& shape = node.shape();
  const size_t rank = shape.size();
  const Ints begins = node.ints("begin", rank, 0);
  const Ints ends = node.ints("end", rank, 0);
  const Ints steps = node.ints("stride", rank, 1);
  const Ints from_start = node.ints("begin_mask", rank, 0);
  const Ints to_end = node.ints("end_mask", rank, 0);
  const Ints squeezed = node.ints("squeeze_mask", rank, 0);
  std::vector<Span> spans;
  for (size_t i = 0; i < rank; ++i) {
    const bool is_forward = steps[i] > 0;
    const int64_t lowest = is_forward ? 0 : -1;
    const int64_t highest = shape[i] + lowest;
    const auto bound = [&](int64_t index) {
      return std::clamp(index < 0 ? index + shape[i] : index, lowest, highest);
    };
    const int64_t first = from_start[i] != 0 ? (is_forward ? lowest : highest) : bound(begins[i]);
    const int64_t end = to_end[i] != 0 ? (is_forward ? highest : lowest) : bound(ends[i]);
    const int64_t count = divide_up(is_forward ? end - first : first - end, std::abs(steps[i]));
    const bool is_squeezed = squeezed[i] != 0;
    spans.push_back({first, steps[i], is_squeezed ? 1 : std::max<int64_t>(count, 0), is_squeezed});
  }
  return spans;
}

}  // namespace modelwhy::coreml
