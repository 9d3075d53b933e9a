#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "passes/simplify/row_writes.h"
#include "rules/executorch/forms.h"

namespace modelwhy::executorch_rules {
namespace {

bool is_needless(const Context& context, const Op& op) {
  // Inside a delegate some transposes and copies are needed; those that `fix` removes are not.
  if (op.is_xnnpack())
    return op.moves_bytes() && op.kind != Kind::Reshape && context.repaired[context.id_of(op)];
  if (op.type == "index_put_") return false;  // it writes only the new rows
  return (op.moves_bytes() && op.kind != Kind::Gather && op.kind != Kind::Pad &&
          op.kind != Kind::Fill) ||
         passes::match_row_write(context.graph, context.flow, op);
}

std::optional<Finding> find_needless_copy(const Context& context) {
  Finding finding{.subject = "ops that only move bytes",
                  .ops = context.select([&](const Op& op) { return is_needless(context, op); })};
  finding.message =
      fmt::format("{0} ({1}) only move{3} bytes{2} and compute{3} nothing.",
                  count_of(finding.ops.size(), "op"), context.census(finding.ops),
                  context.traffic_of(finding.ops), finding.ops.size() == 1 ? "s" : "");
  const auto matters = [&](std::string_view type) {
    std::vector<OpId> ops = finding.ops;
    std::erase_if(ops, [&](OpId id) { return context.graph.ops[id].type != type; });
    return context.time_of(ops) > kMediumShare * context.time_of(finding.ops);
  };
  if (matters("where"))
    finding.message += " Each `where` rewrites a whole tensor to change one row (`x[i] = v`).";
  if (matters("copy_")) finding.message += " Each `copy_` writes a whole mutable buffer back.";
  advise_forms(context, finding);
  return finding;
}

}  // namespace

const Rule kNeedlessCopy = {
    {"needless-copy", "ExecuTorch",
     "Expands, clones, selects, transposes or whole-tensor rewrites only move bytes.",
     "What is a free view in PyTorch is a copy in ExecuTorch: `expand`, `select`, `squeeze`, "
     "`permute` and `clone` each write "
     "their whole result. An assignment to one row rewrites the whole tensor, and a cache is "
     "copied twice for each update. "
     "XNNPACK's own transposes count too, where a better choice of layout avoids them.",
     "Lower with `transform_passes=get_transform_passes()`, from "
     "`executorch.backends.xnnpack.utils.configs`, and let ops broadcast in place of `expand` and "
     "`repeat`. With the .pte, `explain` names a form for each costly op.",
     "Drops copies that change nothing, broadcasts in place of expanding, joins row writes, "
     "updates caches in place, and chooses "
     "layouts across the graph."},
    find_needless_copy};

}  // namespace modelwhy::executorch_rules
