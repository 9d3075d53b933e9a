// The layer becomes several with some of its outputs each, and a concat. That concat is still over
// the limit, but it only copies. Compressed weights stay compressed.

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kPartRows = 16384;    // the widest that an M2 takes
constexpr int64_t kMostRows = 1 << 24;  // the largest vocabularies have 2^20 words

// The arguments of an expansion that have a part for each row of the weight, or each block of rows.
std::vector<std::string> arguments_by_row(const Node& expansion) {
  std::vector<std::string> names;
  if (expansion.type() == "constexpr_affine_dequantize") {
    names = {"quantized_data"};
    if (axis_in(expansion.output().rank(), expansion.integer("axis")) == 0)
      names = {"quantized_data", "scale", "zero_point"};
  } else if (expansion.type() == "constexpr_blockwise_shift_scale") {
    names = {"data", "scale", "offset"};
  } else if (expansion.type() == "constexpr_lut_to_dense" && expansion.has("shape")) {
    names = {"indices"};
  } else if (expansion.type() == "constexpr_lut_to_dense" &&
             size_of(expansion.tensor("lut"), -1) == 1) {
    names = {"indices", "lut"};
  } else {
    throw NotKnown();
  }
  std::erase_if(names, [&](const std::string& name) {
    return !expansion.has(name) || expansion.shape(name).empty() || expansion.shape(name)[0] == 1;
  });
  return names;
}

bool can_cut(const Value& constant, int64_t rows) {
  return constant.is_constant() && constant.rank() > 0 && constant.shape[0] * kPartRows % rows == 0;
}

struct Rows {
  int64_t first;
  int64_t count;
  int64_t of;
};

Value cut(const Value& constant, const Rows& rows) {
  if (constant.data.empty()) fail("a weight cannot be read");
  Ints shape = constant.shape;
  shape[0] = constant.shape[0] * rows.first / rows.of;
  const int64_t start = byte_count(constant.dtype, shape);
  shape[0] = constant.shape[0] * rows.count / rows.of;
  return constant_of(constant.dtype, shape,
                     constant.data.slice(start, byte_count(constant.dtype, shape), "a weight"));
}

void set_argument(Op& op, std::string_view name, ValueId value) {
  op.inputs[op.attr(name).integer] = value;
}

ValueId weight_part(Editor& editor, const Node& layer, const Rows& rows) {
  const Value& weight = layer.tensor("weight");
  if (weight.is_constant()) return editor.constant(cut(weight, rows));
  const Node expansion = editor.source(layer.op().input("weight")).value();
  Value part = like(weight, weight.dtype);
  part.shape[0] = rows.count;
  part.marks.expanded = true;
  Op op = expansion.op();
  for (const std::string& name : arguments_by_row(expansion))
    set_argument(op, name, editor.graph().add(cut(expansion.tensor(name), rows)));
  if (expansion.has("shape")) {
    const Bytes sizes = stored(DType::U32, part.shape);
    set_argument(op, "shape",
                 editor.graph().add(constant_of(DType::U32, expansion.shape("shape"), sizes)));
  }
  return editor.emit(std::move(op), std::move(part));
}

bool can_split_layer(const Node& node, const std::optional<Node>& expansion,
                     const AneLimits& limits) {
  if (node.type() != "linear" && (node.type() != "conv" || node.integer("groups", 1) != 1))
    return false;
  const Value& weight = node.tensor("weight");
  const auto rows = static_cast<int64_t>(size_of(weight, 0));
  const auto is_long = [&](int64_t size) { return size > limits.axis; };
  if (!is_long(rows) || rows > kMostRows || std::ranges::any_of(node.shape(), is_long) ||
      (node.has("bias") && !can_cut(node.tensor("bias"), rows)))
    return false;
  if (weight.is_constant()) return true;
  return expansion && std::ranges::all_of(arguments_by_row(*expansion), [&](const auto& name) {
           return can_cut(expansion->tensor(name), rows);
         });
}

}  // namespace

void split_layer(Editor& editor, const Node& node, const AneLimits& limits) {
  if (!can_split_layer(node, editor.source(node.op().input("weight")), limits)) return;
  const int64_t total = node.shape("weight")[0];
  const bool is_linear = node.type() == "linear";
  const int64_t axis = is_linear ? -1 : 1;
  std::vector<ValueId> parts;
  for (int64_t first = 0; first < total; first += kPartRows) {
    const Rows rows{first, std::min(kPartRows, total - first), total};
    Op op = node.op();
    set_argument(op, "weight", weight_part(editor, node, rows));
    if (node.has("bias")) set_argument(op, "bias", editor.constant(cut(node.tensor("bias"), rows)));
    Value part = like(node.output(), node.output().dtype);
    size_at(part.shape, axis) = rows.count;
    parts.push_back(editor.emit(std::move(op), std::move(part)));
  }
  editor.replace_with(editor.emit("concat", {{"values", parts},
                                             {"axis", {editor.number(DType::I32, axis)}},
                                             {"interleave", {editor.number(DType::Bool, 0)}}}),
                      is_linear ? 1 : SIZE_MAX);
}

}  // namespace modelwhy::coreml
