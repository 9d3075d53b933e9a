#include "fit/scheme.h"

#include <algorithm>

#include "cost/executorch_time.h"
#include "formats/executorch/pointer_tables.h"
#include "size/delegates.h"

namespace modelwhy::fit {
namespace {

struct Table {
  OpId op = kNoOp;
  size_t step = 0;
  int64_t bytes = 0;
  double ms = 0;
};

// Those that save the most for their time come first.
std::vector<Table> tables_of(const Graph& graph, const std::vector<Step>& steps,
                             const Target& target) {
  std::vector<Table> tables;
  for (size_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    for (OpId id = step.run.first; id < step.run.end; ++id) {
      const Op& op = graph.ops[id];
      if (!executorch::may_have_transient_table(op) || executorch::has_transient_table(op))
        continue;
      const int64_t bytes = step.part_of(executorch::table_bytes(graph, op));
      const double calls = step.share() * static_cast<double>(step.bands);
      if (bytes > 0)
        tables.push_back({id, at, bytes, calls * table_building_ms(graph, op, target)});
    }
  }
  std::ranges::stable_sort(tables, {}, [&](const Table& table) {
    return std::pair(steps[table.step].bands, -table.bytes);
  });
  return tables;
}

// By step, `spared` is what its transient tables would take. size/delegates.h has the same moments.
int64_t peak_of(const std::vector<Step>& steps, const Ints& spared, int64_t loading_bytes) {
  int64_t arena = 0;
  int64_t workspace = 0;
  int64_t lasting = 0;
  int64_t growing = 0;
  for (size_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    const Run& run = step.run;
    arena = std::max(arena, run.arena_bytes + step.part_of(run.edge_bytes));
    lasting +=
        step.part_of(run.table_bytes) - spared[at] + step.bands * run.edges * size::kBytesOfANode;
    const int64_t needed = run.fixed_bytes + step.part_of(spared[at] > 0 ? run.workspace_with_tables
                                                                         : run.workspace_bytes);
    if (needed > workspace) growing = lasting + std::exchange(workspace, needed) + needed;
  }
  return arena + std::max({lasting + workspace, growing, loading_bytes});
}

}  // namespace

double Step::ms(const Target& target) const {
  if (bands == 1) return run.ms;
  const auto count = static_cast<double>(bands);
  const bool is_cached =
      static_cast<double>(part_of(run.workspace_bytes + run.edge_bytes)) <= target.cache_mb * 1e6;
  return count * (share() * (is_cached ? run.cached_ms : run.ms) + run.band_ms) + run.copy_ms;
}

Scheme scheme_of(const Graph& graph, std::vector<Step> steps, const Target& target,
                 int64_t most_bytes) {
  Scheme scheme;
  Ints weights;
  for (const Step& step : steps) {
    scheme.ms += step.ms(target);
    weights.push_back(step.run.weight_bytes);
  }
  std::ranges::sort(weights, std::greater());
  const int64_t loading = size::loading_excess(weights);
  Ints spared(steps.size());
  scheme.peak_bytes = peak_of(steps, spared, loading);
  if (scheme.peak_bytes > most_bytes) {
    // The first ones may raise the peak, since the workspace must hold them.
    std::vector<Table> pending;
    for (const Table& table : tables_of(graph, steps, target)) {
      pending.push_back(table);
      spared[table.step] += table.bytes;
      const int64_t peak = peak_of(steps, spared, loading);
      if (peak >= scheme.peak_bytes) continue;
      for (const Table& taken : std::exchange(pending, {})) {
        scheme.transient_tables.insert(taken.op);
        scheme.ms += taken.ms;
      }
      if ((scheme.peak_bytes = peak) <= most_bytes) break;
    }
  }
  scheme.steps = std::move(steps);
  return scheme;
}

}  // namespace modelwhy::fit
