// With grouped queries, each key and value head is copied for the query heads that share it. Those
// queries can as well be further rows of the one head.

#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// What [batch, heads * copies, rows, width] was copied from, in whatever shape.
std::optional<ValueId> before_copies(Editor& editor, ValueId value) {
  const std::optional<Node> tile =
      build::made_by(editor, build::behind_reshapes(editor, value), "tile");
  if (!tile || !build::is_fixed(*tile)) return {};
  const Ints shape = editor.graph()[value].shape;
  const Ints from = tile->shape();
  const Ints to = tile->output().shape;
  if (shape.size() != 4 || to.size() != 5 || to[2] == 1 ||
      from != Ints{to[0], to[1], 1, to[3], to[4]} ||
      shape != Ints{to[0], to[1] * to[2], to[3], to[4]})
    return {};
  return build::reshape(editor, tile->op().input("x"), {to[0], to[1], to[3], to[4]});
}

}  // namespace

void share_heads(Editor& editor, const Node& node) {
  const bool is_fused = node.family() == Family::Attention;
  if ((!is_fused && (node.type() != "matmul" || node.flag("transpose_x"))) ||
      !build::is_fixed(node))
    return;
  const std::string query = is_fused ? "query" : "x";
  const Ints& queries = node.shape(query);
  const Ints shape = node.output().shape;
  build::Replaced replaced;
  int64_t heads = 0;
  for (const std::string& name :
       is_fused ? std::vector<std::string>{"key", "value"} : std::vector<std::string>{"y"}) {
    const std::optional<ValueId> shared = before_copies(editor, node.op().input(name));
    if (!shared || queries.size() != 4 || queries[1] != node.shape(name)[1] ||
        (heads > 0 && heads != editor.graph()[*shared].shape[1]))
      return;
    heads = editor.graph()[*shared].shape[1];
    replaced.emplace_back(name, *shared);
  }
  const int64_t copies = queries[1] / heads;
  replaced.emplace_back(query,
                        build::reshape(editor, node.op().input(query),
                                       {queries[0], heads, copies * queries[2], queries[3]}));
  if (node.has("attn_mask")) {
    Ints mask = broadcast_shape(node.shape("attn_mask"), Ints(4, 1));
    if (mask[1] != 1) return;
    if (mask[2] > 1)
      replaced.emplace_back(
          "attn_mask",
          build::concat(editor, std::vector(copies, node.op().input("attn_mask")), -2));
  }
  editor.replace_with(build::reshape(editor, build::redone(editor, node, replaced), shape));
}

}  // namespace modelwhy::coreml
