#include "base/limits.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

void cancel_transposes(Editor& editor, const Node& node) {
  const size_t rank = node.output().rank();
  Ints order = identity_order(rank);
  int length = 0;
  for (std::optional<Node> step = node;
       step && step->type() == "transpose" && ++length <= kDeepestNesting;
       step = editor.source(step->op().input("x"))) {
    Ints axes = step->ints("perm");
    for (int64_t& axis : axes) axis = axis_in(rank, axis);
    if (!is_permutation(axes, rank)) return;
    order = permuted(axes, order);
    if (order == identity_order(rank)) return editor.replace_with(step->op().input("x"));
  }
}

}  // namespace modelwhy::coreml
