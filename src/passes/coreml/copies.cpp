#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

void drop_copy(Editor& editor, const Node& node) {
  if (node.type() == "concat" && node.tensors("values").size() == 1) {
    if (node.tensor("values").rank() == node.output().rank())
      editor.replace_with(node.op().input("values"));
    return;
  }
  if (node.type() != "identity" && node.type() != "reshape") return;
  const Value& x = node.tensor("x");
  const bool keeps_shape = x.sizing.free_axes.empty() && node.output().sizing.free_axes.empty() &&
                           shape_of(x) == shape_of(node.output()) && !node.is_computed("shape");
  if (node.type() == "identity" || keeps_shape) editor.replace_with(node.op().input("x"));
}

}  // namespace modelwhy::coreml
