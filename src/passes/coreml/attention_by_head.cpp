// Each head is two einsums on slices of the channels, with a softmax over the channels between
// them. Only the keys are transposed.

#include <cmath>

#include "formats/coreml/read/axes.h"
#include "passes/coreml/channels_first.h"

namespace modelwhy::coreml {
namespace {

const Ints kHeadsAndPositions = {0, 2, 1, 3};

// An op with a constant number, or the sum with a mask.
struct Adjustment {
  std::string type;
  ValueId operand = kNoValue;
};
using Adjustments = std::vector<Adjustment>;  // from the last to the first

struct AttentionParts {
  ValueId query = kNoValue;  // [batch, heads, positions, width], like the next two
  ValueId key = kNoValue;
  ValueId value = kNoValue;
  Adjustments of_query;
  Adjustments of_scores;
};

ValueId behind_scales(Editor& editor, ValueId value, Adjustments& adjustments) {
  for (auto node = editor.source(value);
       node && (node->type() == "mul" || node->type() == "real_div"); node = editor.source(value)) {
    const bool is_first = node->type() == "mul" && node->tensor("x").is_constant();
    const Value& scale = node->tensor(is_first ? "x" : "y");
    if (!scale.is_constant() || scale.rank() != 0) break;
    adjustments.push_back({node->type(), node->op().input(is_first ? "x" : "y")});
    value = node->op().input(is_first ? "y" : "x");
  }
  return value;
}

std::optional<Node> swap_behind(Editor& editor, ValueId value) {
  const auto node = build::made_by(editor, value, "transpose");
  return node && build::order_of(*node) == kHeadsAndPositions ? node : std::nullopt;
}

std::optional<AttentionParts> spelled_out(Editor& editor, const Node& second) {
  const auto softmax = build::made_by(editor, second.op().input("x"), "softmax");
  if (second.type() != "matmul" || second.flag("transpose_x") || second.flag("transpose_y") ||
      !softmax || axis_in(4, softmax->integer("axis", -1)) != 3)
    return {};
  AttentionParts parts{.value = second.op().input("y")};
  ValueId scores = behind_scales(editor, softmax->op().input("x"), parts.of_scores);
  while (const auto sum = build::made_by(editor, scores, "add")) {
    parts.of_scores.push_back({"add", sum->op().input("y")});
    scores = behind_scales(editor, sum->op().input("x"), parts.of_scores);
  }
  const auto first = build::made_by(editor, scores, "matmul");
  if (!first || first->flag("transpose_x") || first->output().shape != softmax->output().shape ||
      first->shape("y").size() != 4)
    return {};
  parts.query = first->op().input("x");
  parts.key = first->op().input("y");
  if (!first->flag("transpose_y")) parts.key = build::transpose(editor, parts.key, {0, 1, 3, 2});
  return parts;
}

AttentionParts fused(Editor& editor, const Node& node) {
  const Op& op = node.op();
  AttentionParts parts{op.input("query"), op.input("key"), op.input("value")};
  const double scale = 1 / std::sqrt(size_of(node.tensor("query"), -1));
  if (node.has("attn_mask")) {
    require(is_float(node.tensor("attn_mask").dtype), "its mask is boolean");
    parts.of_scores = {{"add", op.input("attn_mask")}};
  }
  parts.of_query = {{"mul", build::scalar(editor, node.output().dtype, scale)}};
  return parts;
}

// [batch, heads * width, 1, positions]
ValueId heads_as_channels(Editor& editor, ValueId value, Adjustments scales = {}) {
  const Ints shape = editor.graph()[value].shape;
  const Ints joined_heads = {shape[0], shape[2], shape[1] * shape[3]};
  value = behind_scales(editor, value, scales);
  const std::optional<Node> swap = swap_behind(editor, value);
  if (swap) value = behind_scales(editor, swap->op().input("x"), scales);
  const ValueId whole = build::behind_reshapes(editor, value);
  const auto parting = build::made_by(editor, value, "reshape");
  if (swap && parting && parting->shape() == joined_heads) {
    value = to_channels_first(editor, parting->op().input("x"));
  } else if (swap) {
    value = to_channels_first(editor, build::reshape(editor, whole, joined_heads));
  } else {
    value = build::reshape(editor, build::transpose(editor, value, {0, 1, 3, 2}),
                           {shape[0], joined_heads[2], 1, shape[2]});
  }
  for (size_t i = scales.size(); i-- > 0;)
    value = build::binary(editor, scales[i].type, value, scales[i].operand);
  return value;
}

ValueId einsum(Editor& editor, ValueId rows, ValueId columns) {
  return editor.emit("einsum",
                     {{"values", {rows, columns}},
                      {"equation", {editor.constant(text_constant("nchw,nwhu->nchu"))}}},
                     editor.graph()[rows].dtype);
}

}  // namespace

void attend_by_head(Editor& editor, const Node& node) {
  const std::optional<Node> swap = swap_behind(editor, node.op().input("x"));
  const std::optional<Node> last = swap ? editor.source(swap->op().input("x")) : std::nullopt;
  if (!last || !build::is_fixed(*last)) return;
  const Ints heads = last->output().shape;
  const Ints shape = node.output().shape;
  std::optional<AttentionParts> parts =
      last->family() == Family::Attention ? fused(editor, *last) : spelled_out(editor, *last);
  if (!parts || shape != Ints{heads[0], heads[2], heads[1] * heads[3]}) return;
  for (const ValueId id : {parts->query, parts->key, parts->value}) {
    const Ints own = editor.graph()[id].shape;
    if (own.size() != 4 || own[0] != heads[0] || own[1] != heads[1]) return;
  }
  const int64_t width = editor.graph()[parts->query].shape[3];
  const ValueId queries = heads_as_channels(editor, parts->query, parts->of_query);
  const ValueId keys =
      build::transpose(editor, heads_as_channels(editor, parts->key), {0, 3, 2, 1});
  const ValueId values = heads_as_channels(editor, parts->value);
  // A mask becomes [batch, keys, heads, queries].
  for (Adjustment& one : parts->of_scores) {
    const Ints own = editor.graph()[one.operand].shape;
    require(!editor.graph()[one.operand].marks.expanded, "its mask is compressed");
    if (!own.empty())
      one.operand = build::transpose(
          editor, build::reshape(editor, one.operand, broadcast_shape(own, Ints(4, 1))),
          {0, 3, 1, 2});
  }
  std::vector<ValueId> results;
  for (int64_t head = 0; head < heads[1]; ++head) {
    const ValueId query = build::slice(editor, queries, 1, head * width, width);
    ValueId scores = einsum(editor, build::slice(editor, keys, 3, head * width, width), query);
    for (size_t i = parts->of_scores.size(); i-- > 0;) {
      const auto& [type, operand] = parts->of_scores[i];
      const bool is_by_head =
          editor.graph()[operand].rank() == 4 && editor.graph()[operand].shape[2] > 1;
      scores = build::binary(editor, type, scores,
                             is_by_head ? build::slice(editor, operand, 2, head, 1) : operand);
    }
    const ValueId shares =
        editor.emit("softmax", {{"x", {scores}}, {"axis", {editor.number(DType::I32, 1)}}},
                    editor.graph()[scores].dtype);
    results.push_back(
        einsum(editor, build::slice(editor, values, 1, head * heads[3], heads[3]), shares));
  }
  editor.replace_with(from_channels_first(editor, build::concat(editor, results, 1), shape));
}

}  // namespace modelwhy::coreml
