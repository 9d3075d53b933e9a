#include "passes/refusals.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cost/slow_paths.h"

namespace modelwhy::passes {

std::string RefusedOps::describe() const {
  return fmt::format("{} ({}), because {}", type, count_of(count, "op"), reason);
}

std::vector<RefusedOps> costly_refusals(const Graph& graph, const std::map<OpId, Refusal>& refusals,
                                        const OpTimes& times, double least_share) {
  const double total_ms = times.total_ms();
  std::map<std::pair<std::string_view, Refusal>, RefusedOps> groups;
  for (const auto& [id, refusal] : refusals) {
    const Op& op = graph.ops.at(id);
    if (total_ms <= 0 || (!op.is_kernel() && !slow_path_of(graph, op))) continue;
    RefusedOps& group = groups[{op.type, refusal}];
    group = {graph.name,
             op.type,
             std::string(refusal.pass),
             std::string(refusal.reason),
             group.count + 1,
             group.share + times.op_ms.at(id) / total_ms};
  }
  std::vector<RefusedOps> costly;
  for (auto& [key, group] : groups) {
    if (group.share >= least_share) costly.push_back(std::move(group));
  }
  std::ranges::stable_sort(costly, std::greater(), &RefusedOps::share);
  return costly;
}

}  // namespace modelwhy::passes
