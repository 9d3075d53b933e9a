#include "formats/coreml/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace modelwhy::coreml {

bool Input::is_ranged() const {
  return std::ranges::any_of(ranges, [](SizeRange range) { return range.low != range.high; });
}

std::string Input::allowed_shapes() const {
  std::vector<std::string> parts;
  if (is_ranged()) {
    for (const auto& [low, high] : ranges) {
      const std::string bound = high < 0 ? "any" : std::to_string(high);
      parts.push_back(low == high ? bound : fmt::format("({}..{})", low, bound));
    }
    return join(parts, "x");
  }
  if (!is_enumerated()) return format_shape(default_shape);
  std::vector<Ints> shapes = enumerated;
  std::ranges::sort(shapes);
  constexpr size_t kMostListed = 5;
  if (shapes.size() > kMostListed) {
    return fmt::format("{} shapes from {} to {}", shapes.size(), format_shape(shapes.front()),
                       format_shape(shapes.back()));
  }
  for (size_t i = 0; i + 1 < shapes.size(); ++i) parts.push_back(format_shape(shapes[i]));
  return fmt::format("{} or {}", join(parts, ", "), format_shape(shapes.back()));
}

const Stage* Program::stage_of(size_t op) const {
  const auto found = std::ranges::upper_bound(stages, op, {}, &Stage::end_op);
  return found != stages.end() && found->first_op <= op ? &*found : nullptr;
}

bool Program::has(Form form) const {
  return std::ranges::find(stages, form, &Stage::form) != stages.end();
}

std::string format_shape(const Ints& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
  return shape.empty() ? "a scalar" : join(sizes, "x");
}

}  // namespace modelwhy::coreml
