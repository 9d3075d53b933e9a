#include "rules/executorch/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "executorch/refusal.h"
#include "executorch/release.h"
#include "executorch/xnn_nodes.h"

namespace modelwhy::executorch_rules {

double Evidence::time_of(const std::vector<OpId>& ops) const {
  double ms = 0;
  for (const OpId id : ops) ms += times.op_ms[id];
  return ms;
}

std::string Evidence::census(const std::vector<OpId>& ops) const {
  constexpr size_t kMostTypes = 3;
  std::map<std::string, std::vector<OpId>> by_type;
  for (const OpId id : ops) by_type[graph.ops[id].type].push_back(id);
  std::vector<std::pair<std::string, std::vector<OpId>>> types(by_type.begin(), by_type.end());
  std::ranges::stable_sort(types, std::greater(),
                           [&](const auto& type) { return time_of(type.second); });
  std::vector<std::string> parts;
  size_t others = 0;
  for (const auto& [type, members] : types) {
    if (parts.size() < kMostTypes) {
      parts.push_back(fmt::format("{} {}", members.size(), type));
    } else {
      others += members.size();
    }
  }
  if (others > 0) parts.push_back(count_of(others, "other"));
  return join(parts, ", ");
}

bool Evidence::lacks_partitioner() const {
  const auto would_be_taken = [&](const Op& op) {
    return op.kind < Kind::Copy && executorch::refusal(graph, flow, op).empty();
  };
  return std::ranges::all_of(graph.ops, &Op::is_kernel) && other_backend().empty() &&
         std::ranges::any_of(graph.ops, would_be_taken);
}

std::string Evidence::other_backend() const { return executorch::other_backend(graph); }

}  // namespace modelwhy::executorch_rules
