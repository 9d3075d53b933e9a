#include "passes/simplify/softmax_guard.h"

#include <fmt/format.h>

#include "base/text.h"
#include "rewrite/facts/match.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

std::optional<Finding> find_softmax_guard(const Context& context) {
  Finding finding{.subject = "attention's check for fully masked rows"};
  size_t guards = 0;
  bool is_masked = false;
  for (const Op& op : context.graph.ops) {
    const auto guard = passes::match_softmax_guard(context.graph, context.flow, op);
    if (!guard) continue;
    ++guards;
    const Op* scoring = context.flow.defining_op(
        passes::behind_reshapes(context.graph, context.flow, guard->softmax->inputs[0]));
    is_masked = is_masked || scoring == nullptr || scoring->kind != Kind::MatMul;
    for (const Op* part : guard->ops) {
      if (!context.claimed[context.id_of(*part)]) finding.ops.push_back(context.id_of(*part));
    }
  }
  finding.message = fmt::format(
      "After softmax in {}, every score is compared with -inf so that a fully masked row gives "
      "zeros. {}",
      count_of(guards, "attention layer"),
      is_masked ? "Which rows those are follows from the mask alone."
                : "Yet no mask is applied here.");
  return finding;
}

}  // namespace

const Rule kSoftmaxGuard = {
    {"softmax-guard", "ExecuTorch",
     "Attention's check for fully masked rows runs over the whole score tensor.",
     "`scaled_dot_product_attention` is exported with `_safe_softmax`, which becomes `eq(-inf)`, "
     "`any` and `where`. XNNPACK takes none of them, so CPU kernels pass several times over the "
     "largest tensor in the model, even when there is no mask.",
     "Export attention as an explicit matmul and softmax (`attn_implementation=\"eager\"` in "
     "transformers). A fully masked row then no longer gives zeros.",
     "Finds the masked rows once, from the mask, and still gives zeros for them."},
    find_softmax_guard};

}  // namespace modelwhy::executorch_rules
