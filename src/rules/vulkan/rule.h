#pragma once

#include <optional>

#include "backends/vulkan/nodes.h"
#include "backends/vulkan/refusal.h"
#include "profile/profile.h"
#include "profile/workload.h"
#include "rules/catalog.h"
#include "rules/finding.h"

namespace modelwhy::vulkan_rules {

// Less is copied within a millisecond.
constexpr double kLeastCopiedBytes = 4e6;

// What a rule looks at: a method whose Vulkan calls have been read.
struct Context {
  const Model& model;
  const Workload& workload;
  const Graph& graph;
  const Dataflow& flow;
  const OpTimes& times;
  vulkan::Refusals refusals;
  std::vector<vulkan::Call> calls;
  std::vector<bool> claimed;  // by op: an earlier rule has explained it

  // The unclaimed ops from `begin` up to `end` that are in the file and satisfy `wanted`.
  template <typename Predicate>
  std::vector<OpId> select(Predicate wanted, size_t begin = 0, size_t end = SIZE_MAX) const {
    std::vector<OpId> ops;
    for (size_t id = begin; id < std::min(end, graph.ops.size()); ++id) {
      if (!claimed[id] && graph.ops[id].instruction >= 0 && wanted(graph.ops[id]))
        ops.push_back(static_cast<OpId>(id));
    }
    return ops;
  }

  double time_of(const std::vector<OpId>& ops) const;
};

// Ops on the CPU of one type, that are there for one reason.
struct Fallback {
  std::string type;
  vulkan::Refusal refusal;
  std::vector<OpId> ops;
};

// Costliest first.
std::vector<Fallback> fallbacks_among(const Context& context, const std::vector<OpId>& ops);
// "5 tanh: Vulkan could take it, but was not given it.", for the first few.
std::string reasons_of(const std::vector<Fallback>& fallbacks);
// Their remedies, and `otherwise` if one has none.
std::string remedies_of(const std::vector<Fallback>& fallbacks, std::string_view otherwise);

// A rule fills in the subject, message, advice and ops, and the gravest severity that its grounds
// allow. It may set the time, where that is not the sum of its ops'.
std::optional<Finding> find_steady_input(const Context& context);
std::optional<Finding> find_costly_fallbacks(const Context& context);
std::optional<Finding> find_cuts(const Context& context);
std::optional<Finding> find_large_copies(const Context& context);
std::optional<Finding> find_layout_changes(const Context& context);

extern const RuleDoc kGpuCopies;
extern const RuleDoc kGpuLayoutChanges;

}  // namespace modelwhy::vulkan_rules
