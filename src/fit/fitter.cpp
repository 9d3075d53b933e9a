// The peak is the largest arena, plus the largest workspace, plus all tables. For each of many
// bounds on the first two, the fastest way through the runs that keep to them is a shortest path.

#include "fit/fitter.h"

#include <algorithm>
#include <cmath>

#include "base/interrupt.h"
#include "passes/memory.h"

namespace modelwhy::fit {
namespace {

constexpr int64_t kBandCounts[] = {2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64};
// With more overlap, a few more percent of memory would cost several times the time.
constexpr double kMostWork = 2;
constexpr double kWorkspaceStep = 1.3;
constexpr double kArenaStep = 1.15;
constexpr int64_t kLeastWorkspaceBytes = 16 << 10;
// One call may read this much as it loads, as in formats/executorch/call_cuts.cpp.
constexpr int64_t kWeightBytesOfACall = 8'000'000;

struct Edge {
  const Run* run = nullptr;
  int64_t bands = 1;
  double ms = 0;
};

// With the fewest bands that keep it within the bound. A single op can always be done.
std::optional<Edge> edge_within(const Run& run, int64_t bound, bool keeps_tables,
                                const Target& target) {
  const int64_t scaling = run.edge_bytes + (keeps_tables ? run.workspace_bytes + run.table_bytes
                                                         : run.workspace_with_tables);
  const double table_ms = keeps_tables ? 0 : run.table_ms;
  if (!run.axis) {
    if (scaling > bound && run.end - run.first > 1) return {};
    // Its tables should go into bands, if any fit.
    return Edge{&run, 1, (run.ms + table_ms) * (scaling > bound ? 2 * kMostWork : 1)};
  }
  if (run.weight_bytes > std::max(bound, kWeightBytesOfACall)) return {};
  for (const int64_t bands : kBandCounts) {
    const double share = run.reach.share_for(bands);
    const double work = share * static_cast<double>(bands);
    if (work > kMostWork) break;
    if (share * static_cast<double>(scaling) <= static_cast<double>(bound - run.fixed_bytes))
      return Edge{&run, bands, Step{run, bands}.ms(target) + work * table_ms};
  }
  return {};
}

// `edges` are by their first op. Empty if there is no way.
std::vector<const Edge*> fastest_way(const std::vector<Edge>& edges, size_t ops,
                                     int64_t most_arena) {
  std::vector<double> times(ops + 1, INFINITY);
  std::vector<const Edge*> last(ops + 1);
  times[0] = 0;
  for (const Edge& edge : edges) {
    const double ms = times[edge.run->first] + edge.ms;
    if (edge.run->arena_bytes > most_arena || ms >= times[edge.run->end]) continue;
    times[edge.run->end] = ms;
    last[edge.run->end] = &edge;
  }
  std::vector<const Edge*> way;
  for (const Edge* edge = last[ops]; edge != nullptr; edge = last[edge->run->first])
    way.push_back(edge);
  std::ranges::reverse(way);
  return way;
}

int64_t stepped_down(int64_t bytes, double factor) {
  return static_cast<int64_t>(static_cast<double>(bytes) / factor);
}

}  // namespace

Fitter::Fitter(const Graph& method, Target target, const Means& means)
    : graph_(in_written_order(method)), target_(std::move(target)), means_(means) {
  if (std::ranges::any_of(graph_.ops, &Op::is_control_flow)) means_.bands = false;
  for (const Run& run : stretches_of(graph_, target_)) plain_.push_back({run});
}

void Fitter::survey() {
  if (!ways_.empty()) return;
  ways_ = {plain_};
  if (!means_.bands) return;
  const std::vector<Run> runs = runs_of(graph_, target_);
  std::set<std::vector<std::pair<const Run*, int64_t>>> seen;
  for (int64_t bound = plain().peak_bytes; bound >= kLeastWorkspaceBytes;
       bound = stepped_down(bound, kWorkspaceStep)) {
    for (const bool keeps_tables : {true, false}) {
      stop_if_interrupted();
      if (!keeps_tables && (!means_.tables || std::ranges::all_of(plain_, [](const Step& step) {
            return step.run.table_ms == 0;
          })))
        continue;
      std::vector<Edge> edges;
      for (const Run& run : runs) {
        if (const auto edge = edge_within(run, bound, keeps_tables, target_))
          edges.push_back(*edge);
      }
      for (int64_t most_arena = INT64_MAX;;) {
        const std::vector<const Edge*> way = fastest_way(edges, graph_.ops.size(), most_arena);
        if (way.empty()) break;
        std::vector<std::pair<const Run*, int64_t>> key;
        std::vector<Step> steps;
        int64_t arena = 0;
        for (const Edge* edge : way) {
          key.emplace_back(edge->run, edge->bands);
          steps.push_back({*edge->run, edge->bands});
          arena = std::max(arena, edge->run->arena_bytes);
        }
        if (seen.insert(key).second) ways_.push_back(std::move(steps));
        most_arena = std::min(stepped_down(arena, kArenaStep), arena - 1);
      }
    }
  }
}

Scheme Fitter::plain(int64_t most_bytes) const {
  return scheme_of(graph_, plain_, target_, means_.tables ? most_bytes : INT64_MAX);
}

Scheme Fitter::within(int64_t most_bytes) {
  survey();
  std::vector<Scheme> schemes;
  const auto measure_all = [&](int64_t bound) {
    schemes.clear();
    for (const std::vector<Step>& way : ways_)
      schemes.push_back(scheme_of(graph_, way, target_, means_.tables ? bound : INT64_MAX));
  };
  measure_all(most_bytes);
  const int64_t least = std::ranges::min_element(schemes, {}, &Scheme::peak_bytes)->peak_bytes;
  // The estimates are no finer than this.
  constexpr int64_t kFineness = 50;
  if (least > most_bytes) measure_all(most_bytes = least + least / kFineness);
  return *std::ranges::min_element(schemes, {}, [&](const Scheme& scheme) {
    return std::pair(scheme.peak_bytes > most_bytes, scheme.ms);
  });
}

Scheme Fitter::costless() {
  survey();
  Scheme best = plain();
  const double most_ms = best.ms;
  for (const std::vector<Step>& way : ways_) {
    Scheme scheme = scheme_of(graph_, way, target_);
    if (scheme.ms <= most_ms && scheme.peak_bytes < best.peak_bytes) best = std::move(scheme);
  }
  return best;
}

bool Fitter::is_plain(const Scheme& scheme) const {
  return std::ranges::equal(scheme.steps, plain_, [](const Step& a, const Step& b) {
    return a.run.end == b.run.end && a.bands == b.bands;
  });
}

std::vector<passes::PassResult> Fitter::passes_in(const Scheme& scheme) const {
  size_t runs = 0;
  for (size_t at = 0; at < scheme.steps.size(); ++at) {
    const Run& run = scheme.steps[at].run;
    const bool is_cut_off = at > 0 && !scheme.steps[at - 1].run.axis &&
                            graph_.ops[run.first].stretch == graph_.ops[run.first - 1].stretch;
    runs += run.axis || is_cut_off ? 1 : 0;
  }
  std::vector<passes::PassResult> results;
  for (const auto& [pass, count] : {std::pair(passes::kBands, runs),
                                    std::pair(passes::kTables, scheme.transient_tables.size())}) {
    if (count > 0)
      results.push_back({std::string(pass.name), std::string(pass.description), count});
  }
  return results;
}

}  // namespace modelwhy::fit
