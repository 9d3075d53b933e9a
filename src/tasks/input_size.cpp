#include "tasks/input_size.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/coreml/program.h"

namespace modelwhy {
namespace {

// "2x48 for ids, mask; 3x64 for x". A language model may have a hundred caches of one shape.
std::string sized_inputs_text(const InputSize& size) {
  constexpr size_t kMostNames = 4;
  std::vector<std::pair<Ints, std::vector<std::string>>> groups;
  for (const InputSize::Input& input : size.inputs) {
    if (groups.empty() || groups.back().first != input.shape) groups.push_back({input.shape, {}});
    groups.back().second.push_back(input.name);
  }
  std::vector<std::string> parts;
  size_t listed = 0;
  for (auto& [shape, names] : groups) {
    if (parts.size() == kMostNames) break;
    listed += names.size();
    if (names[0].find_first_not_of("0123456789") == std::string::npos)
      names[0].insert(0, names.size() > 1 ? "inputs " : "input ");
    if (names.size() > kMostNames) {
      names[kMostNames - 1] = fmt::format("{} more", names.size() - kMostNames + 1);
      names.resize(kMostNames);
    }
    parts.push_back(fmt::format("{} for {}", coreml::format_shape(shape), join(names, ", ")));
  }
  if (listed < size.inputs.size())
    parts.push_back("and " + count_of(size.inputs.size() - listed, "more input"));
  return join(parts, "; ");
}

}  // namespace

std::string_view name_of(InputSize::Source source) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"given", "largest", "default", "unknown", "assumed"});
  return kNames.at(static_cast<size_t>(source));
}

std::string sentence_on(const InputSize& size) {
  using enum InputSize::Source;
  if (size.source == Unknown) {
    return fmt::format(
        "Size: not recorded, so flops and bytes are left out. Give the size of that run with "
        "--shape {}=SHAPE or --inputs.",
        size.inputs.at(0).name);
  }
  if (size.source == Assumed) {
    return fmt::format(
        "Size: {}, since the default is only the lower bound of its range. Give yours with --shape "
        "or --inputs.",
        sized_inputs_text(size));
  }
  if (size.source != Given) {
    return fmt::format("Size: the {}, {}. Give yours with --shape or --inputs.",
                       name_of(size.source), sized_inputs_text(size));
  }
  std::string text = fmt::format("Size: {}.", sized_inputs_text(size));
  if (size.ops_at_bounds > 0) {
    text += fmt::format(" For {}, marked <=, only an upper bound of the size is known.",
                        count_of(size.ops_at_bounds, "op"));
  }
  return text;
}

}  // namespace modelwhy
