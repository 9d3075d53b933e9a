#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "rules/executorch/rule.h"
#include "size/liveness.h"
#include "size/memory.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr double kLeastWasteBytes = 1e6;
constexpr double kMediumWasteBytes = 8e6;
constexpr double kLeastRatio = 2;  // of the arena to the live peak
constexpr double kLeastBoundBytes = 32e6;

constexpr Remedy kLowerBounds{"Lower the `max` of each `torch.export.Dim` to what the app needs."};

// Arena 0 is unused, and those after 1 hold the state that methods share, or a custom plan.
double arena_of(const Graph& graph) {
  return graph.arena_bytes.size() > 1 ? static_cast<double>(graph.arena_bytes[1]) : 0;
}

std::optional<Finding> find_loose_plan(const Model& model, const Graph& graph, double peak) {
  const double arena = arena_of(graph);
  // Methods that share state also share one arena, which must fit the hungriest.
  for (const Graph& other : model.methods) {
    if (&other != &graph && arena_of(other) == arena)
      peak =
          std::max(peak, static_cast<double>(size::liveness_of_method(other).planned.peak_bytes()));
  }
  const double spare = arena - peak;
  if (spare < kLeastWasteBytes || arena < kLeastRatio * peak ||
      std::ranges::any_of(graph.ops, &Op::is_control_flow))
    return {};
  const bool is_serious =
      spare >= kMediumWasteBytes && spare >= kHighShare * static_cast<double>(model.file_bytes);
  const int64_t total = size::memory_of_method(model, graph, nullptr).total_bytes();
  const bool can_be_written = graph.rewrite_obstacle.empty();
  const bool is_fixable =
      can_be_written && size::is_notably_less(total - static_cast<int64_t>(spare), total);
  return Finding{.severity = is_serious ? Severity::Medium : Severity::Low,
                 .subject = "an arena far larger than the tensors in it",
                 .message = fmt::format(
                     "The memory plan reserves {}, but at most {} of tensors are alive at once.{}",
                     format_bytes(arena), format_bytes(peak),
                     can_be_written && !is_fixable ? " `modelwhy fix --force` plans it anew." : ""),
                 .fixable = is_fixable};
}

std::optional<Finding> find_high_bound(const Model& model, const Graph& graph,
                                       std::vector<size::Lifetime> tensors) {
  std::erase_if(tensors, [&](const size::Lifetime& life) { return !graph[life.owner].dynamic; });
  double bytes = 0;
  for (const size::Lifetime& life : tensors) bytes += static_cast<double>(life.bytes);
  if (bytes < kLeastBoundBytes || bytes < kHighShare * static_cast<double>(model.file_bytes))
    return {};
  return Finding{
      .severity = Severity::Low,  // the bound may be needed
      .subject = "an arena planned for the upper bounds of dynamic shapes",
      .message = fmt::format(
          "The memory plan reserves {} however short the inputs are, since dynamic tensors are "
          "planned at their bounds; the largest is {}. `modelwhy fix --max-shape` lowers a bound.",
          format_bytes(arena_of(graph)), graph[tensors[0].owner].describe()),
      .advice = std::string(kLowerBounds.advice)};
}

std::optional<Finding> find_oversized_arena(const Context& context) {
  const Model& model = context.model;
  const Graph& graph = context.graph;
  if (arena_of(graph) < kLeastWasteBytes) return {};
  const size::Liveness live = size::liveness_of_method(graph).planned;
  const auto loose = find_loose_plan(model, graph, static_cast<double>(live.peak_bytes()));
  return loose ? loose : find_high_bound(model, graph, live.at_peak());
}

}  // namespace

const FileRule kOversizedArena = {
    {"oversized-arena", "ExecuTorch", "The memory plan reserves far more than a call needs.",
     "The arena is allocated whole when a method loads. The `naive` planner gives every tensor a "
     "place of its own, and any planner sizes dynamic tensors by their upper bounds, which for "
     "attention grow with the square of the length. `modelwhy size` lists the tensors at the peak.",
     "Export with the default `MemoryPlanningPass`, which reuses memory.",
     "Plans memory anew whenever it writes a file; `--force` makes it write one."},
    find_oversized_arena};

}  // namespace modelwhy::executorch_rules
