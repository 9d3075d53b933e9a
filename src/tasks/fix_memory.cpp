#include "tasks/fix_memory.h"

#include <algorithm>

#include "base/progress.h"
#include "passes/memory.h"

namespace modelwhy {

MemorySaver::MemorySaver(const Model& plain, const std::vector<Graph>& methods,
                         const std::vector<passes::Skip>& skips, Target target)
    : graphs_(methods), skips_(skips), target_(std::move(target)) {
  for (const Graph& method : plain.methods)
    methods_.push_back({size::memory_of_method(plain, method, nullptr)});
}

fit::Fitter& MemorySaver::fitter_of(size_t method) {
  std::optional<fit::Fitter>& fitter = methods_[method].fitter;
  if (fitter) return *fitter;
  const passes::Skip& skip = skips_[method];
  return fitter.emplace(graphs_[method], target_,
                        fit::Means{.bands = !skip.has(passes::kBands.name),

                                   .tables = !skip.has(passes::kTables.name)});
}

void MemorySaver::save_cheaply(size_t index, int64_t excess_bytes) {
  Method& method = methods_[index];
  const int64_t peak = method.memory.total_bytes();
  const bool may_save =
      size::is_notably_less(peak - method.memory.workspace_bytes - method.memory.table_bytes, peak);
  if (!may_save && excess_bytes <= 0) return;
  fit::Fitter& fitter = fitter_of(index);
  const int64_t before = fitter.plain().peak_bytes;
  if (may_save) {
    fit::Scheme scheme = fitter.costless();
    const int64_t saved = before - scheme.peak_bytes;
    if (saved >= excess_bytes && size::is_notably_less(peak - saved, peak)) {
      method.scheme = std::move(scheme);
      return;
    }
  }
  fit::Scheme scheme = fitter.plain(before - excess_bytes);
  if (scheme.peak_bytes > before - excess_bytes) {
    if (fit::Scheme banded = fitter.within(before - excess_bytes);
        banded.peak_bytes <= before - excess_bytes)
      scheme = std::move(banded);
  }
  if (!fitter.is_plain(scheme) || !scheme.transient_tables.empty())
    method.scheme = std::move(scheme);
}

// All start at their least. Then each, from the slowest on, takes what the others leave.
int64_t MemorySaver::fit_all(int64_t most_bytes) {
  const Progress progress("Fitting the model into memory");
  int64_t total = 0;
  int64_t stored = 0;
  std::vector<std::pair<fit::Scheme, size_t>> least;
  for (size_t i = 0; i < methods_.size(); ++i) {
    const size::Memory& memory = methods_[i].memory;
    stored = std::max(stored, memory.stored_bytes);
    total += memory.total_bytes() - memory.stored_bytes - memory.working_bytes();
    if (!graphs_[i].ops.empty())
      total += least.emplace_back(fitter_of(i).within(0), i).first.peak_bytes;
  }
  total += stored;
  std::ranges::stable_sort(least, std::greater(), [](const auto& one) { return one.first.ms; });
  for (auto& [scheme, i] : least) {
    total -= scheme.peak_bytes;
    if (total + scheme.peak_bytes < most_bytes) scheme = fitter_of(i).within(most_bytes - total);
    total += scheme.peak_bytes;
    const bool is_plain = fitter_of(i).is_plain(scheme) && scheme.transient_tables.empty();
    methods_[i].scheme = is_plain ? std::nullopt : std::optional(std::move(scheme));
  }
  return total;
}

bool MemorySaver::has_changes() const {
  return std::ranges::any_of(methods_,
                             [](const Method& method) { return method.scheme.has_value(); });
}

std::vector<Graph> MemorySaver::methods() const {
  std::vector<Graph> result;
  for (const auto& [memory, fitter, scheme] : methods_)
    result.push_back(fitter && scheme ? fit::built(fitter->graph(), *scheme)
                                      : graphs_[result.size()]);
  return result;
}

std::vector<passes::PassResult> MemorySaver::passes_of(size_t method) const {
  const auto& [memory, fitter, scheme] = methods_[method];
  return fitter && scheme ? fitter->passes_in(*scheme) : std::vector<passes::PassResult>();
}

std::vector<BandedRun> MemorySaver::banded_runs() const {
  std::vector<BandedRun> runs;
  for (const auto& [memory, fitter, scheme] : methods_) {
    if (!fitter || !scheme) continue;
    const Graph& graph = fitter->graph();
    for (const auto& [run, bands] : scheme->steps) {
      if (!run.axis) continue;
      const Value& first = graph[graph.ops[run.first].result()];
      runs.push_back({graph.name, first.describe(), *run.axis,
                      static_cast<size_t>(run.end - run.first), run.reach.starts_for(bands).size(),
                      first.shape[*run.axis] - run.reach.cut_for(bands)});
    }
  }
  return runs;
}

double MemorySaver::predicted_slowdown() const {
  double before = 0;
  double after = 0;
  for (const auto& [memory, fitter, scheme] : methods_) {
    if (!fitter) continue;
    const double plain = fitter->plain().ms;
    before += plain;
    after += scheme ? scheme->ms : plain;
  }
  return before > 0 ? after / before : 1;
}

}  // namespace modelwhy
