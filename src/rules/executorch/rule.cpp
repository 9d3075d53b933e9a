#include "rules/executorch/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/shapes.h"
#include "analysis/work.h"
#include "backends/other_backend.h"
#include "base/text.h"
#include "formats/executorch/refusal.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch_rules {

double Context::time_of(const std::vector<OpId>& ops) const {
  double ms = 0;
  for (const OpId id : ops) ms += times.op_ms[id];
  return ms;
}

std::string Context::traffic_of(const std::vector<OpId>& ops) const {
  double bytes = 0;
  for (const OpId id : ops) {
    const Op& op = at_size.ops[id];
    if (analysis::touches_bound(at_size, op)) return "";
    bytes += work_of(at_size, op).bytes;
  }
  return fmt::format(" ({})", format_bytes(bytes));
}

bool Context::is_mostly_repaired(std::vector<OpId> ops) const {
  // Beside another backend, `fix` would only move the ops to XNNPACK, which the app may lack.
  if (!other_backend().empty()) return false;
  const double whole = time_of(ops);
  std::erase_if(ops, [&](OpId id) { return !repaired[id]; });
  return !ops.empty() && time_of(ops) >= whole / 2;
}

bool Context::has_cross_attention() const {
  return std::ranges::count(attentions, Attention::Form::Cross, &Attention::form) > 0;
}

std::string Context::census(const std::vector<OpId>& ops) const {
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

bool Context::lacks_partitioner() const {
  const auto would_be_taken = [&](const Op& op) {
    return op.kind < Kind::Copy && executorch::refusal(graph, flow, op).empty();
  };
  return std::ranges::all_of(graph.ops, &Op::is_kernel) && other_backend().empty() &&
         std::ranges::any_of(graph.ops, would_be_taken);
}

std::string Context::other_backend() const { return executorch::other_backend(graph); }

void advise(Finding& finding, const Remedy& remedy) {
  finding.advice += fmt::format("{}{}", finding.advice.empty() ? "" : " ", remedy.advice);
  if (!remedy.code.empty())
    finding.code += fmt::format("{}{}", finding.code.empty() ? "" : "\n", remedy.code);
}

}  // namespace modelwhy::executorch_rules
