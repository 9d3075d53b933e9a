// An elementwise op stretches an axis of 1 by itself. It needs no tile before it, no fill, and no
// constant that repeats itself.

#include <algorithm>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// Smaller constants are not worth a new file.
constexpr int64_t kLeastRepetitive = 1 << 16;

// With each axis cut to 1 along which nothing changes.
Value without_repeats(Value constant) {
  for (size_t axis = 0; axis < constant.rank(); ++axis) {
    const int64_t size = constant.shape[axis];
    const int64_t run = byte_count(
        constant.dtype,
        part_of(constant.shape, static_cast<int64_t>(axis) + 1, std::ssize(constant.shape)));
    const std::string_view bytes = constant.data.text();
    std::string firsts;
    bool repeats = size > 1;
    for (int64_t i = 0; repeats && i * run < std::ssize(bytes); ++i) {
      if (i % size == 0) firsts += bytes.substr(i * run, run);
      repeats = bytes.substr(i * run, run) == bytes.substr((i - i % size) * run, run);
    }
    if (!repeats) continue;
    constant.shape[axis] = 1;
    constant.data = Bytes::copy(firsts.data(), firsts.size());
  }
  return constant_of(constant.dtype, constant.shape, constant.data);
}

// What would broadcast to the operand, if that is smaller.
std::optional<ValueId> unstretched(Editor& editor, ValueId operand) {
  const Value value = editor.graph()[operand];
  if (value.is_constant()) {
    if (value.elements() < kLeastRepetitive || !is_float(value.dtype) || value.data.empty())
      return {};
    const Value small = without_repeats(value);
    return small.shape == value.shape ? std::nullopt : std::optional(editor.constant(small));
  }
  const std::optional<Node> source = editor.source(operand);
  if (source && is_stretching_tile(*source)) return source->op().input("x");
  const bool is_fill = source && source->type() == "fill" && source->has("value") &&
                       source->tensor("value").is_constant();
  return is_fill && !source->is_computed("shape") ? std::optional(source->op().input("value"))
                                                  : std::nullopt;
}

}  // namespace

bool broadcasts(const Node& node) {
  return node.family() == Family::Binary || node.family() == Family::Compare;
}

bool is_stretching_tile(const Node& node) {
  return node.type() == "tile" && build::is_fixed(node) && node.shape() != node.output().shape &&
         std::ranges::equal(node.shape(), node.output().shape,
                            [](int64_t from, int64_t to) { return from == to || from == 1; });
}

void broadcast_operands(Editor& editor, const Node& node) {
  if (!broadcasts(node) || !build::is_fixed(node)) return;
  const Ints shape = node.output().shape;
  for (const auto& [name, other] : {std::pair("y", "x"), {"x", "y"}}) {
    const std::optional<ValueId> small = unstretched(editor, node.op().input(name));
    if (small && broadcast_shape(editor.graph()[*small].shape, node.shape(other)) == shape)
      return editor.replace_with(build::redone(editor, node, {{name, *small}}));
  }
}

}  // namespace modelwhy::coreml
