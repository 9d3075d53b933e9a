// Each query attends on its own, so the op can take them a slice at a time. The slices keep the
// fused op, so that they are exact; the gain that coremltools reports is for spelled-out ones.

#include <algorithm>

#include "base/divide.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kLeastSlices = 16;  // as in coremltools

bool has_fixed_rows(const Value& tensor) {
  return std::ranges::count(tensor.sizing.free_axes, std::ssize(tensor.shape) - 2) == 0;
}

ValueId rows_of(Editor& editor, ValueId id, int64_t first, int64_t end) {
  const size_t rank = editor.graph()[id].rank();
  const auto by_axis = [&](DType dtype, int64_t for_rows, int64_t for_others) {
    Ints numbers(rank, for_others);
    size_at(numbers, -2) = for_rows;
    return editor.numbers(dtype, numbers);
  };
  const ValueId slice = editor.emit("slice_by_index", {{"x", {id}},
                                                       {"begin", {by_axis(DType::I32, first, 0)}},
                                                       {"end", {by_axis(DType::I32, end, 0)}},
                                                       {"end_mask", {by_axis(DType::Bool, 0, 1)}}});
  editor.graph()[slice].dtype = editor.graph()[id].dtype;
  editor.graph()[slice].sizing.free_axes = editor.graph()[id].sizing.free_axes;
  return slice;
}

// A check may take fewer heads, unless a constant has one part for each.
bool has_constant_heads(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return is_weight(*input) && input->rank() > 2 &&
           element_count(part_of(input->shape, 0, std::ssize(input->shape) - 2)) > 1;
  });
}

bool can_slice_attention(const Node& node) {
  return has_many_queries(node) && has_fixed_rows(node.tensor("query")) &&
         (!node.has("attn_mask") || has_fixed_rows(node.tensor("attn_mask")));
}

}  // namespace

bool has_many_queries(const Node& node) {
  return node.family() == Family::Attention && size_of(node.tensor("query"), -2) >= kManyQueries;
}

void slice_attention(Editor& editor, const Node& node) {
  constexpr int64_t kMostQueries = 1 << 20;
  if (!can_slice_attention(node)) return;
  const Op& op = node.op();
  const auto queries = static_cast<int64_t>(size_of(node.tensor("query"), -2));
  if (queries > kMostQueries) return;
  const int64_t count = std::max(kLeastSlices, divide_up(queries, kManyQueries - 1));
  std::vector<ValueId> parts;
  for (int64_t i = 0; i < count; ++i) {
    const auto sliced = [&](std::string_view name) {
      return rows_of(editor, op.input(name), queries * i / count, queries * (i + 1) / count);
    };
    Editor::Arguments arguments = {
        {"query", {sliced("query")}}, {"key", {op.input("key")}}, {"value", {op.input("value")}}};
    if (node.has("attn_mask")) {
      const Value& mask = node.tensor("attn_mask");
      const bool is_shared = mask.rank() < 2 || size_of(mask, -2) == 1;
      arguments.push_back({"attn_mask", {is_shared ? op.input("attn_mask") : sliced("attn_mask")}});
    }
    parts.push_back(editor.emit(op.type, arguments));
  }
  editor.replace_with(editor.emit("concat", {{"values", parts},
                                             {"axis", {editor.number(DType::I32, -2)}},
                                             {"interleave", {editor.number(DType::Bool, 0)}}}),
                      has_constant_heads(node) ? SIZE_MAX : 2);
}

}  // namespace modelwhy::coreml
