#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cost/work.h"
#include "passes/row_writes.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

bool is_needless(const Evidence& evidence, const Op& op) {
  // Inside a delegate some transposes and copies are needed; those that `fix` removes are not.
  if (op.is_xnnpack())
    return op.moves_bytes() && op.kind != Kind::Reshape && evidence.repaired[evidence.id_of(op)];
  return (op.moves_bytes() && op.kind != Kind::Gather && op.kind != Kind::Pad &&
          op.kind != Kind::Fill) ||
         passes::match_row_write(evidence.graph, evidence.flow, op);
}

std::optional<Finding> find_needless_copy(const Evidence& evidence) {
  Finding finding{.subject = "ops that only move bytes",
                  .ops = evidence.select([&](const Op& op) { return is_needless(evidence, op); })};
  double bytes = 0;
  size_t row_writes = 0;
  for (const OpId id : finding.ops) {
    bytes += work_of(evidence.graph, evidence.graph.ops[id]).bytes;
    if (evidence.graph.ops[id].kind == Kind::Where) ++row_writes;
  }
  finding.message = fmt::format("{} ({}) move {} on each call and compute nothing.",
                                count_of(finding.ops.size(), "op"), evidence.census(finding.ops),
                                format_bytes(bytes));
  if (row_writes > 0) {
    finding.message += " Each `where` rewrites a whole tensor to change one row (`x[i] = v`).";
    finding.advice = "Collect the rows in a list and call `torch.stack` once.";
  }
  const auto writes_buffer = [&](OpId id) { return evidence.graph.ops[id].type == "copy_"; };
  if (std::ranges::any_of(finding.ops, writes_buffer))
    finding.message += " Each `copy_` writes a whole mutable buffer back.";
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
     "Rely on broadcasting in place of `expand` and `repeat`, and add `RemoveNoopExpandCopyPass` "
     "to the transform passes.",
     "Drops copies that change nothing, broadcasts in place of expanding, joins row writes, "
     "updates caches in place, and chooses "
     "layouts across the graph."},
    find_needless_copy};

}  // namespace modelwhy::executorch_rules
