#include "formats/coreml/read/input_shapes.h"

#include <algorithm>

namespace modelwhy::coreml {
namespace {

// Core ML pairs the enumerated shapes of several inputs off, and compiling may reorder them.
std::optional<Ints> paired_shape(const Input& input, const Input& leader, const Ints& shape) {
  if (!input.is_enumerated() || input.enumerated.size() != leader.enumerated.size()) return {};
  std::vector<Ints> own = input.enumerated;
  std::vector<Ints> theirs = leader.enumerated;
  std::ranges::sort(own);
  std::ranges::sort(theirs);
  const size_t place = std::ranges::find(theirs, shape) - theirs.begin();
  return place < own.size() ? std::optional(own[place]) : std::nullopt;
}

// Of several such axes, as a height and a width, that in the same place from the end is taken.
std::optional<int64_t> size_of_like_axis(const Input& input, size_t axis, const Input& leader,
                                         const Ints& shape) {
  if (leader.ranges.size() != shape.size() || leader.default_shape.size() != shape.size())
    return {};
  std::optional<int64_t> size;
  for (size_t other = 0; other < shape.size(); ++other) {
    if (leader.ranges[other] != input.ranges[axis] ||
        leader.default_shape[other] != input.default_shape[axis])
      continue;
    if (!size || shape.size() - other == input.ranges.size() - axis) size = shape[other];
  }
  return size;
}

}  // namespace

bool accepts(const Input& input, const Ints& shape) {
  if (std::ranges::count(input.enumerated, shape) > 0) return true;
  if (input.ranges.size() == shape.size()) {
    return std::ranges::equal(input.ranges, shape, &SizeRange::holds);
  }
  return std::ranges::equal(input.default_shape, shape,
                            [](int64_t usual, int64_t size) { return usual < 0 || usual == size; });
}

std::optional<Ints> following_shape(const Input& input, const std::vector<Input>& inputs,
                                    const std::map<std::string, Ints>& given) {
  const bool has_ranges = input.is_ranged() && input.ranges.size() == input.default_shape.size();
  std::vector<std::optional<int64_t>> sizes(has_ranges ? input.ranges.size() : 0);
  for (const Input& leader : inputs) {
    const auto shape = given.find(leader.name);
    if (shape == given.end()) continue;
    if (std::optional<Ints> paired = paired_shape(input, leader, shape->second)) return paired;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!sizes[axis] && input.ranges[axis].low != input.ranges[axis].high)
        sizes[axis] = size_of_like_axis(input, axis, leader, shape->second);
    }
  }
  if (std::ranges::none_of(sizes, [](const auto& size) { return size.has_value(); }))
    return std::nullopt;
  Ints shape = input.default_shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    shape[axis] = sizes[axis].value_or(shape[axis]);
  return shape;
}

}  // namespace modelwhy::coreml
